# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: documents the connection options."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - Path of a kubeconfig file, or the kubeconfig itself as a dictionary. It is read as C(kubectl) reads it.
      - Falls back to E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG), C(~/.kube/config), then the pod's service account.
    type: raw
  context:
    description: The kubeconfig context to use. Falls back to E(K8S_AUTH_CONTEXT).
    type: str
  host:
    description:
      - URL of the API server. Falls back to E(K8S_AUTH_HOST).
      - With C(http://) it gets none of a kubeconfig's credentials. On another machine it then gets O(api_key) or
        O(password) only with O(validate_certs=false).
    type: str
  api_key:
    description: Bearer token. Falls back to E(K8S_AUTH_API_KEY).
    type: str
  username:
    description:
      - User name. Falls back to E(K8S_AUTH_USERNAME).
      - On OpenShift it logs in for a token; elsewhere it is basic authentication.
    type: str
  password:
    description: Password of O(username). Falls back to E(K8S_AUTH_PASSWORD).
    type: str
  validate_certs:
    description:
      - Whether to verify the API server's certificate.
      - Falls back to E(K8S_AUTH_VALIDATE_CERTS), E(K8S_AUTH_VERIFY_SSL), then the kubeconfig.
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: Path of the API server's certificate authority. Falls back to E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: Path of a client certificate. Falls back to E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description: Path of the client certificate's key. Falls back to E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  proxy:
    description: URL of an HTTP proxy. Falls back to E(K8S_AUTH_PROXY), the kubeconfig, then E(HTTPS_PROXY).
    type: str
  no_proxy:
    description: Comma-separated hosts, domains and networks to reach directly. Falls back to E(K8S_AUTH_NO_PROXY).
    type: str
  proxy_headers:
    description: Headers for the proxy. Each falls back to C(K8S_AUTH_PROXY_HEADERS_<KEY>).
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the Proxy-Authorization header.
        type: str
      basic_auth:
        description: C(user:password) for the Authorization header.
        type: str
      user_agent:
        description: The User-Agent header.
        type: str
  persist_config:
    description: Whether to save refreshed tokens to the kubeconfig file. Falls back to E(K8S_AUTH_PERSIST_CONFIG).
    type: bool
  impersonate_user:
    description: User to act as. Falls back to E(K8S_AUTH_IMPERSONATE_USER), then the kubeconfig's C(as).
    type: str
  impersonate_groups:
    description: Groups to act as. Falls back to E(K8S_AUTH_IMPERSONATE_GROUPS), comma-separated, then the kubeconfig.
    type: list
    elements: str
requirements:
  - kubernetes (Python package)
"""
