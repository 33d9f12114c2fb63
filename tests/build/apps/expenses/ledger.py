import sqlite3

from flask import Blueprint, flash, redirect, render_template, request, url_for

pages = Blueprint("ledger", __name__)


def run(query, *values):
    with sqlite3.connect("expenses.db") as db:
        db.execute("create table if not exists expense (amount real, kind text, shared integer)")
        return db.execute(query, values).fetchall()


def entered():
    return request.form.get("amount", type=float), request.form["kind"], "shared" in request.form


@pages.get("/")
def index():
    rows = run("select * from expense")
    return render_template("index.html", rows=rows, total=sum(row[0] for row in rows))


@pages.post("/expenses")
def record():
    expense = entered()
    if expense[0] is None:
        flash("Give an amount")
    else:
        run("insert into expense values (?, ?, ?)", *expense)
    return redirect(url_for(".index"))


@pages.post("/clear")
def clear():
    run("delete from expense")
    return redirect(url_for(".index"))
