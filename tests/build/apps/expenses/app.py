import secrets

from flask import Flask
from ledger import pages


def create_app():
    app = Flask(__name__)
    app.secret_key = secrets.token_hex()
    app.register_blueprint(pages)
    return app
