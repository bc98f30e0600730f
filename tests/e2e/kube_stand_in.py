"""A stand-in for the Kubernetes API, for the faults that a real one does not show on demand."""
import http.server
import json
import threading
import urllib.parse

from destination import LoopbackServer


class ApiHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        # So that no request is let in before a change and served after it.
        with self.server.changed:
            self.serve(self.server)

    def serve(self, api):
        url = urllib.parse.urlsplit(self.path)
        steps, query = url.path.split("/")[3:], dict(urllib.parse.parse_qsl(url.query))
        api.requests.append(self.path)
        if api.hangs:
            api.changed.wait_for(lambda: not api.hangs)
        elif api.is_down:
            self.answer(503, {"message": "etcd is away"})
        elif self.headers["Authorization"] != f"Bearer {api.token}":
            self.answer(401, {"message": f"{self.headers['Authorization']} has expired"})
        elif "watch" in query:
            self.watch(steps[0], int(query["resourceVersion"]))
        elif len(steps) == 1:
            self.list(steps[0], int(query.get("continue", "0/+").split("/+")[0]))
        else:
            found = api.objects[steps[-2]].get(steps[-1])
            self.answer(200 if found else 404, found or {})

    def answer(self, status, body=None):
        self.send_response(status)
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def list(self, resource, start):
        """Two to a page."""
        items, version = list(self.server.objects[resource].values()), len(self.server.events)
        more = {"continue": f"{start + 2}/+"} if start + 2 < len(items) else {}
        self.answer(200, {"metadata": {"resourceVersion": str(version), **more}, "items": items[start:start + 2]})

    def watch(self, resource, version):
        api = self.server
        era = api.era
        self.answer(200)
        if version < api.oldest_version:
            return self.wfile.write(b'{"type":"ERROR","object":{"code":410}}\n')
        while api.era == era:
            for _, event in filter(lambda each: each[0] == resource, api.events[version:]):
                self.wfile.write(json.dumps(event).encode() + b"\n")
            version = len(api.events)
            api.changed.wait()

    def log_message(self, *_):
        pass


class KubeStandIn(LoopbackServer):
    def __init__(self):
        super().__init__(ApiHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.events, self.requests = {"pods": {}, "namespaces": {}}, [], []
        self.token, self.is_down, self.hangs, self.oldest_version, self.era = "first-token", False, False, 0, 0
        self.changed = threading.Condition()

    def change(self, kind, resource, document):
        with self.changed:
            metadata = {**document["metadata"], "resourceVersion": str(len(self.events) + 1)}
            self.events.append((resource, {"type": kind, "object": {**document, "metadata": metadata}}))
            self.objects[resource][metadata["name"]] = document
            if kind == "DELETED":
                del self.objects[resource][metadata["name"]]
            self.changed.notify_all()

    def end_watches(self, **changes):
        with self.changed:
            vars(self).update(changes, era=self.era + 1)
            self.changed.notify_all()

    def __exit__(self, *error):
        self.end_watches(hangs=False, is_down=True)
        super().__exit__(*error)

    def handle_error(self, *_):
        """A daemon that stops breaks its connections."""
