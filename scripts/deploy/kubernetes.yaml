# An active broker, a standby and workers, on a PostgreSQL that you provide.
# scripts/test-kubernetes applies this file to a cluster with no nodes. Its containers have not been run.
#
# Build the Containerfile, push it, and put its name in both `image` lines. Then:
#
#   kubectl create secret generic troupe-store --from-literal=STORE=postgresql://troupe@db/troupe \
#       --from-literal=PGPASSWORD=...
#   kubectl apply -f kubernetes.yaml
#   kubectl exec troupe-broker-0 -- troupe keys add pool --role worker > worker.key
#   kubectl create secret generic troupe-worker-key --from-file=worker.key
#   kubectl create secret generic troupe-providers --from-literal=ANTHROPIC_API_KEY=...
#
# If troupe-broker-0 says that it is standing by, make the key on troupe-broker-1.

apiVersion: v1
kind: Service
metadata:
  name: troupe-broker
spec:
  # Peers name both pods and follow the one that listens. A readiness probe would fail on the
  # standby, and so hold up every rollout.
  clusterIP: None
  selector: {app: troupe-broker}
  ports:
    - {name: requests, port: 7100}
    - {name: events, port: 7101}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: troupe-broker
spec:
  serviceName: troupe-broker
  replicas: 2
  # By default the second pod is made only once the first runs, so a first that cannot start would
  # leave no broker at all.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: troupe-broker}
  template:
    metadata:
      labels: {app: troupe-broker}
    spec:
      automountServiceAccountToken: false
      # They would set TROUPE_BROKER_* variables.
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: troupe-broker}
      containers:
        - name: broker
          image: troupe
          args: [broker, --listen, "tcp://0.0.0.0:7100", --store, $(STORE)]
          envFrom:
            - secretRef: {name: troupe-store}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: troupe-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: troupe-worker}
  template:
    metadata:
      labels: {app: troupe-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Time to drain.
      terminationGracePeriodSeconds: 600
      securityContext: {fsGroup: 1000}
      containers:
        - name: worker
          image: troupe
          args: [worker, --key, /etc/troupe/worker.key, --workspace, /workspace]
          env:
            - name: TROUPE_BROKER
              value: tcp://troupe-broker-0.troupe-broker:7100,tcp://troupe-broker-1.troupe-broker:7100
          envFrom:
            - secretRef: {name: troupe-providers}
          volumeMounts:
            - {name: key, mountPath: /etc/troupe, readOnly: true}
            - {name: workspace, mountPath: /workspace}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          # This profile usually denies user namespaces, which the sandbox and isolated steps need.
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: key
          secret: {secretName: troupe-worker-key, defaultMode: 0440}
        # These files go with the pod, and a run that has used them then waits for ever. For such
        # pipelines, mount one shared volume and give every worker the same --workspace-id.
        - name: workspace
          emptyDir: {}
