import sqlite3
from pathlib import Path

from flask import Flask, g, redirect, render_template, request, url_for

app = Flask(__name__)


def database():
    if "db" not in g:
        g.db = sqlite3.connect(Path(__file__).with_name("books.db"), isolation_level=None)
        g.db.row_factory = sqlite3.Row
        g.db.execute("create table if not exists book (id integer primary key, title, author, done)")
    return g.db


@app.route("/")
def index():
    wanted = f"%{request.args.get('q', '')}%"
    books = database().execute("select * from book where title like ?", (wanted,)).fetchall()
    return render_template("index.html", books=books, done=sum(book["done"] for book in books))


@app.route("/new", methods=["GET", "POST"])
def new():
    if request.method == "GET":
        return render_template("new.html")
    form = request.form
    database().execute("insert into book values (null, ?, ?, 0)", (form["title"], form.get("author")))
    return redirect(url_for("index"))


@app.route("/books/<int:book>/toggle", methods=["POST"])
def toggle(book):
    database().execute("update book set done = not done where id = ?", (book,))
    return redirect("/")
