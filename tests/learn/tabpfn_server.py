"""A stand-in for TabPFN's service, on the loopback interface. It really fits what it is sent."""

import io
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

PRICE = 10_000


class Service(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.released = threading.Event()
        self.reset()

    def reset(self):
        self.calls, self.keys, self.uploads, self.fits = [], set(), {}, {}
        self.faults = {}  # by call: a status, or "hang"
        self.forgetful = False

    def handle_error(self, request, client_address):
        """A client that has given up closes its socket, which is no news."""

    def upload(self, name):
        return {
            "signed_urls": [f"{self.url}/upload/{name}"],
            "expires_at": 4102444800,
            "required_headers": {},
        }

    def answer(self, call, body):
        new = str(uuid.uuid4())
        if call == "estimate_cost":
            return 200, {"estimated_cost": PRICE, "pricing_version": "quota_v3", "inputs": body}
        if call == "prepare_train_set_upload":
            files = {"x_train_info": self.upload(f"x{new}"), "y_train_info": self.upload(f"y{new}")}
            return 200, {"train_set_upload_id": new, **files}
        if call == "fit":
            table, labels = (self.uploads[kind + body["train_set_upload_id"]] for kind in "xy")
            self.fits[new] = DecisionTreeClassifier(random_state=0).fit(table, labels)
            return 200, {"fitted_train_set_id": new, "status": "completed"}
        if call == "prepare_test_set_upload":
            if self.forgetful or body["fitted_train_set_id"] not in self.fits:
                return 404, {"message": "no such fit", "error_code": "NOT_FOUND"}
            return 200, {"test_set_upload_id": new, "x_test_info": self.upload(new)}
        if call == "predict":
            table = self.uploads[body["test_set_upload_id"]]
            rows, columns = table.shape
            about = {"task": "classification", "package_version": "0", "tabpfn_config": {}}
            about |= {"test_set_num_rows": rows, "test_set_num_cols": columns}
            chances = self.fits[body["fitted_train_set_id"]].predict_proba(table)
            return 200, {"prediction": chances.tolist(), "metadata": about}
        return 404, {"message": "unknown"}


class Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.uploads[self.path.rpartition("/")[2]] = pd.read_parquet(io.BytesIO(self.body()))
        self.reply(200, {})

    def do_GET(self):
        self.reply(404, {"message": "unknown"})

    def do_POST(self):
        call, body, server = self.path.rpartition("/")[2], json.loads(self.body()), self.server
        server.calls.append(call)
        server.keys.add(self.headers["Authorization"])
        fault = server.faults.get(call)
        if fault == "hang":
            server.released.wait(30)
            self.reply(400, {"message": "too late"})
        elif fault:
            self.reply(fault, {"message": f"refused for {self.headers['Authorization']}"})
        else:
            self.reply(*server.answer(call, body))

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
