---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: $node_address
nodeRegistration:
  name: $node_name
  criSocket: unix:///run/containerd/containerd.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $version
certificatesDir: "$state/pki"
# A handshake with RSA costs the API server ten times as much.
encryptionAlgorithm: ECDSA-P256
networking:
  serviceSubnet: $service_network
apiServer:
  certSANs: [127.0.0.1, localhost]
