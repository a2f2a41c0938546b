"""The command line of each service. Relative paths are in the state folder."""

from __future__ import annotations

from .. import timings
from ..private.first_process import Commands, publish
from ..provider import Cluster
from .network import FIRST, POD_NETWORK, SERVICE_NETWORK, Node

KUBECONFIG = "--kubeconfig=/run/state/components.conf"
_ETCD = "http://127.0.0.1:2379"
_FAST_CLIENT = ["--kube-api-qps=500", "--kube-api-burst=1000"]
_ALONE = ["--leader-elect=false", "--secure-port=0"]


def api_server(cluster: Cluster) -> Commands:
    """The API server, and the services that need none."""
    return {
        **publish("api", cluster.api_port, 6443),
        **publish("registry", cluster.registry_port, cluster.registry_port),
        "registry": ["docker-registry", "serve", "registry.yaml"],
        "etcd": [
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={_ETCD}",
            f"--advertise-client-urls={_ETCD}",
            "--unsafe-no-fsync",
        ],
        "kube-apiserver": [
            "kube-apiserver",
            f"--etcd-servers={_ETCD}",
            f"--advertise-address={FIRST.address}",
            f"--service-cluster-ip-range={SERVICE_NETWORK}",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--enable-admission-plugins=PodNodeSelector",
            "--enable-priority-and-fairness=false",
            "--client-ca-file=pki/ca.crt",
            "--tls-cert-file=pki/apiserver.crt",
            "--tls-private-key-file=pki/apiserver.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=pki/sa.pub",
            "--service-account-signing-key-file=pki/sa.key",
            "--kubelet-client-certificate=pki/apiserver-kubelet-client.crt",
            "--kubelet-client-key=pki/apiserver-kubelet-client.key",
            "--kubelet-preferred-address-types=InternalIP",
            "--audit-policy-file=audit-policy.yaml",
            "--audit-log-path=log/audit.log",
            "--audit-log-maxsize=4000",
            *_flags(timings.of(cluster).api_server),
        ],
    }


def controllers(cluster: Cluster) -> Commands:
    return {
        "kube-controller-manager": [
            "kube-controller-manager",
            KUBECONFIG,
            *_ALONE,
            *_FAST_CLIENT,
            "--root-ca-file=pki/ca.crt",
            "--service-account-private-key-file=pki/sa.key",
            "--flex-volume-plugin-dir=/var/lib/flex-volumes",
            *_flags(timings.of(cluster).controller_manager),
        ],
        "kube-scheduler": ["kube-scheduler", KUBECONFIG, *_ALONE, *_FAST_CLIENT],
        "coredns": ["coredns", "-conf", "Corefile"],
    }


def of_node(node: Node) -> Commands:
    return {
        f"{node.name}-containerd": ["containerd", "--config=containerd.toml"],
        f"{node.name}-kubelet": [
            "kubelet",
            KUBECONFIG,
            "--config=kubelet.yaml",
            f"--node-ip={node.address}",
            "--housekeeping-interval=60s",
        ],
        f"{node.name}-kube-proxy": [
            "kube-proxy",
            KUBECONFIG,
            f"--cluster-cidr={POD_NETWORK}",
            # Zero leaves each of these machine-wide settings alone.
            "--conntrack-max-per-core=0",
            "--conntrack-tcp-timeout-established=0",
            "--conntrack-tcp-timeout-close-wait=0",
            "--oom-score-adj=0",
        ],
    }


def _flags(settings: dict[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]
