apiVersion: tensorflow.org/v1alpha1
kind: TfJob
metadata: {name: mnist}
spec:
  cleanPodPolicy: All
  backoffLimit: 2
  replicaSpecs:
    - tfReplicaType: PS
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: tensorflow, image: "mnist:1"}]
    - tfReplicaType: WORKER
      replicas: 2
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: tensorflow
              image: mnist:1
              args: [--steps, 100]
              env: [{name: VERSION, value: "1.10"}]
              resources: {limits: {memory: 1024Mi, nvidia.com/gpu: "1"}}
