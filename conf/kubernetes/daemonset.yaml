# lagline on every node, sending all containers' logs to OpenSearch, and to S3 if you name a bucket. The pods wait for
# a secret named lagline with your settings. containers.md in the manual has the steps.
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
      @type copy
      <store>
        @type opensearch
        @id search
        hosts "#{ENV.fetch('OPENSEARCH_URL')}"
        user "#{ENV['OPENSEARCH_USER']}"
        password "#{ENV['OPENSEARCH_PASSWORD']}"
        logstash_format true
        logstash_prefix containers
        <buffer>
          flush_interval 5s
        </buffer>
      </store>
      @include "#{ENV['S3_BUCKET'].to_s.empty? ? '/dev/null' : 's3.conf'}"
    </match>

    # On the pod's loopback, for kubectl port-forward.
    <source>
      @type dashboard
      port 24280
    </source>

    <source>
      @type prometheus
      bind "#{ENV['POD_IP']}"
      port 24231
    </source>
  s3.conf: |
    <store>
      @type s3
      @id archive
      s3_bucket "#{ENV['S3_BUCKET']}"
      auto_create_bucket false
      # Other stores than AWS's own, such as MinIO, want the bucket in the path.
      force_path_style "#{ENV.key?('AWS_ENDPOINT_URL_S3')}"
      path "containers/%Y/%m/%d/#{ENV['K8S_NODE_NAME']}/"
      <inject>
        time_key time
        time_type string
        time_format %Y-%m-%dT%H:%M:%S.%NZ
        utc true
      </inject>
      <format>
        @type json
      </format>
      # Short, since what waits is lost with a node that leaves the cluster.
      <buffer time>
        timekey 5m
        timekey_wait 10s
        timekey_use_utc true
      </buffer>
    </store>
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
          envFrom:
            - secretRef: {name: lagline}
          env:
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
