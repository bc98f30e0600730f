"""A strict stand-in for Elasticsearch and OpenSearch, which refuses what the version that it plays would."""
import collections
import fnmatch
import gzip
import json
import re
import urllib.parse
import uuid

from destination import JsonServer

Call = collections.namedtuple("Call", "method path headers body")
BAD_INDEX = re.compile(r'^[-_+]|[A-Z\\/*?"<>| ,#]|^$')


class Refusal(Exception):
    def __init__(self, status, kind, reason):
        self.status, self.error = status, {"type": kind, "reason": reason}


def strict_json(text):
    def without_repeats(pairs):
        assert len(dict(pairs)) == len(pairs), text
        return dict(pairs)
    return json.loads(text, object_pairs_hook=without_repeats)


class SearchServer(JsonServer):
    def __init__(self, version="8.17.0", distribution=None, tls=None):
        super().__init__(tls)
        self.version, self.distribution = version, distribution
        self.major = int(version.split(".")[0]) + (6 if distribution else 0)  # OpenSearch 1 is like Elasticsearch 7
        self.indices = collections.defaultdict(dict)  # documents by index and id
        self.objects = {}  # templates, policies, aliases and data streams, by path
        self.calls, self.actions = [], []
        self.largest_request = 100 << 20
        self.judge_call = lambda call: None  # these two may raise Refusal
        self.judge_item = lambda index, document: None
        self.lost_replies = 0

    def documents(self):
        return [document for index in self.indices.values() for document in index.values()]

    def numbers(self):
        return sorted(document["n"] for document in self.documents())

    def bulks(self):
        return [call for call in self.calls if "/_bulk" in call.path]

    def answer(self, method, target, headers, body):
        call = Call(method, target, headers, gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body)
        self.calls.append(call)
        path = urllib.parse.unquote(target.partition("?")[0])
        try:
            self.judge_call(call)
            if len(body) > self.largest_request:
                return 413, b""
            if not path.endswith("/_bulk"):
                return 200, self.manage(method, path, strict_json(body) if body else None)
            reply = self.bulk(path.split("/")[-2], call)
        except Refusal as refusal:
            return refusal.status, {"error": refusal.error, "status": refusal.status}
        self.lost_replies -= 1
        return None if self.lost_replies >= 0 else (200, reply)

    def manage(self, method, path, body):
        if path == "/":
            return {"version": {"number": self.version, "distribution": self.distribution}}
        if path.startswith("/_ilm/") and self.distribution:
            raise Refusal(400, "illegal_argument_exception", f"no handler found for uri [{path}]")
        if method == "GET":
            if path not in self.objects:
                raise Refusal(404, "resource_not_found_exception", path)
            return self.objects[path]
        assert method == "PUT"
        if path.startswith("/_data_stream/"):
            patterns = [pattern for each in self.objects.values() if "data_stream" in each
                        for pattern in each["index_patterns"]]
            if not any(fnmatch.fnmatchcase(path.split("/")[2], each) for each in patterns):
                raise Refusal(400, "illegal_argument_exception", "no matching index template found for data stream")
        for alias in (body or {}).get("aliases", []):
            self.objects[f"/_alias/{alias}"] = {}
        self.objects[path] = body or {}
        return {"acknowledged": True}

    def bulk(self, default_index, call):
        if call.method != "POST" or call.headers["Content-Type"] != "application/x-ndjson":
            raise Refusal(406, "media_type_header_exception", "Content-Type header is not supported")
        *lines, last = call.body.decode().split("\n")
        if last or not lines or len(lines) % 2:
            raise Refusal(400, "illegal_argument_exception", "The bulk request must be terminated by a newline")
        items = [(*strict_json(action).popitem(), strict_json(source))
                 for action, source in zip(lines[::2], lines[1::2])]
        for action, meta, _ in items:
            self.check_action(action, {"_index": default_index, **meta})
        results = [{action: self.apply(action, {"_index": default_index, **meta}, source)}
                   for action, meta, source in items]
        return {"errors": any("error" in result for each in results for result in each.values()), "items": results}

    def check_action(self, action, meta):
        known = {"_index", "_id", "routing", "pipeline"} | ({"_type"} if self.major < 8 else set())
        problem = ("an unknown action" if action not in ("index", "create", "update") else
                   "an unknown parameter" if meta.keys() - known else
                   "type is missing" if self.major < 7 and "_type" not in meta else
                   "index is missing" if not meta["_index"] else
                   "id is missing" if action == "update" and "_id" not in meta else
                   "id is too long or empty" if not 0 < len(meta.get("_id", "a").encode()) <= 512 else None)
        if problem:
            raise Refusal(400, "action_request_validation_exception", f"Validation Failed: 1: {problem}")

    def apply(self, action, meta, source):
        self.actions.append((action, meta, source))
        index, key = meta["_index"], meta.get("_id") or uuid.uuid4().hex
        try:
            if BAD_INDEX.search(index):
                raise Refusal(400, "invalid_index_name_exception", f"Invalid index name [{index}]")
            if f"/_data_stream/{index}" in self.objects and (action != "create" or "@timestamp" not in source):
                raise Refusal(400, "illegal_argument_exception", "only write ops with an op_type of create are allowed")
            self.judge_item(index, source)
            old = self.indices[index].get(key)
            if action == "create" and old is not None:
                raise Refusal(409, "version_conflict_engine_exception", "document already exists")
            if action == "update" and old is not None:
                source = {**old, **source["doc"]}
            elif action == "update":
                source = source["doc"] if source.get("doc_as_upsert") else source.get("upsert")
            if source is None:
                raise Refusal(404, "document_missing_exception", f"[{key}]: document missing")
        except Refusal as refusal:
            return {"status": refusal.status, "error": refusal.error}
        self.indices[index][key] = source
        return {"status": 201 if old is None else 200}
