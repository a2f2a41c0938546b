---
---
apiVersion: kubeflow.org/v1beta1
kind: TFJob
metadata:
  name: mnist
  labels:
  creationTimestamp: 2019-01-01T00:00:00Z
  resourceVersion: "12"
spec:
  cleanPodPolicy: all
  backoffLimit: "2"
  tTLSecondsAfterFinished:
  tfReplicaSpecs:
    Chief:
    Ps:
      replicas: null
      restartPolicy: OnFailure
      template:
        metadata: {creationTimestamp: null}
        spec:
          containers:
            - &trainer {name: tensorflow, image: "mnist:1", resources: {}}
    worker:
      replicas: "2"
      restartPolicy: onfailure
      template:
        spec:
          containers:
            - <<: *trainer
              args: [--steps, 100]
              env: [{name: VERSION, value: 1.10}]
              resources: {limits: {memory: 1Gi, nvidia.com/gpu: 1}}
status:
  conditions: []
