# lagline on every node, sending all containers' logs to OpenSearch. Set the image and OPENSEARCH_URL, then:
#
#   kubectl apply -f daemonset.yaml
#   kubectl -n lagline exec daemonset/lagline -- lagline status
apiVersion: v1
kind: Namespace
metadata:
  name: lagline
  labels:
    # Lower levels forbid hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lagline
  namespace: lagline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lagline
rules:
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lagline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: lagline
subjects:
  - kind: ServiceAccount
    name: lagline
    namespace: lagline
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lagline
  namespace: lagline
data:
  lagline.conf: |
    <system>
      root_dir /var/lib/lagline
      node_name "#{ENV['K8S_NODE_NAME']}"
      # The node's disk is shared with its pods.
      disk_limit 2g
    </system>

    <source>
      @type tail
      @id containers
      path /var/log/pods/*/*/*.log
      # Its own warnings about a destination would go to that destination.
      exclude_path /var/log/pods/lagline_lagline-*/lagline/*.log
      read_from_head true
      tag containers
      <parse>
        @type container
      </parse>
    </source>

    <filter containers>
      @type kubernetes_metadata
      @id metadata
      skip_master_url true
    </filter>

    # OpenSearch cannot map both of the labels app and app.kubernetes.io/name.
    <filter containers>
      @type dedot
      de_dot_nested true
    </filter>

    <match containers>
      @type opensearch
      @id search
      hosts "#{ENV['OPENSEARCH_URL']}"
      logstash_format true
      logstash_prefix containers
      <buffer>
        flush_interval 5s
      </buffer>
    </match>

    <source>
      @type prometheus
      bind "#{ENV['POD_IP']}"
      port 24231
    </source>
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lagline
  namespace: lagline
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lagline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lagline
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "24231"
    spec:
      serviceAccountName: lagline
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      containers:
        - name: lagline
          image: lagline:latest
          imagePullPolicy: IfNotPresent
          env:
            - name: OPENSEARCH_URL
              value: http://opensearch.logging:9200
            - name: K8S_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - name: metrics
              containerPort: 24231
          # There is no liveness probe: a restart does not mend a destination, and closes the deleted logs.
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            # The logs belong to root.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/lagline, readOnly: true}
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: docker, mountPath: /var/lib/docker/containers, readOnly: true}
            - {name: state, mountPath: /var/lib/lagline}
      volumes:
        - name: config
          configMap: {name: lagline}
        - name: pods
          hostPath: {path: /var/log/pods}
        # Where the links in /var/log/pods lead on a node that runs Docker. Remove it if none does.
        - name: docker
          hostPath: {path: /var/lib/docker/containers}
        # Positions and buffers must outlast the pod.
        - name: state
          hostPath: {path: /var/lib/lagline, type: DirectoryOrCreate}
