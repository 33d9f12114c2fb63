"""Every page with a fixed address answers while the database is still empty."""


def test_pages_answer(app, browser, request):
    rules = {rule.rule for rule in app.url_map.iter_rules() if "GET" in rule.methods and not rule.arguments}
    failures = []
    for path in sorted(rules | {"/"}):
        try:
            browser.open(path)
        except Exception as error:
            request.node.user_properties.append(("broken", path))
            failures.append(error)
        else:
            request.node.user_properties.append(("answers", path))
    if failures:
        raise failures[0]
