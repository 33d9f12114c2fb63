import sqlite3
from datetime import date

from flask import Flask, redirect, render_template, request, url_for

app = Flask(__name__)


def sql(query, *values):
    with sqlite3.connect("plants.db") as db:
        db.row_factory = sqlite3.Row
        return db.execute(query, values).fetchall()


sql("create table if not exists plant (id integer primary key, name text, watered text)")


@app.get("/")
def index():
    return render_template("index.html", plants=sql("select * from plant order by name"))


@app.post("/add")
def add():
    sql("insert into plant (name) values (?)", request.form["name"])
    return redirect(url_for("index"))


@app.post("/water/<int:plant>")
def water(plant):
    sql("update plant set watered = ? where id = ?", date.today().isoformat(), plant)
    return redirect(url_for("index"))


@app.post("/remove/<int:plant>")
def remove(plant):
    sql("delete from plant where id = ?", plant)
    return redirect(url_for("index"))
