import base64


def sent(name, text):
    return {"name": name, "content": base64.b64encode(text.encode()).decode()}


def test_a_table_becomes_a_labelling_then_nodes_then_labels_to_train_on(api):
    table = sent("types.csv", "CellID;State\n1;T / CD8\n2;T\n3;<b>B</b>\n")
    labelling = api.post("/labellings/from-file", json={"name": "given", "table": table}).json()["labelling"]
    api.post("/labellings/nodes", json={"labelling": labelling})
    nodes = [node["id"] for node in api.post("/tree", json={}).json()["nodes"][1:]]
    made = api.post("/labellings/from-nodes", json={"name": "truth", "nodes": nodes}).json()
    listed = api.post("/labellings/classes", json={"labelling": made["labelling"], "scope": {}}).json()
    assert {each["name"]: each["count"] for each in listed["classes"]} == {"T": 2, "T / CD8": 1, "<b>B</b>": 1}
    assert listed["unclassed"] == 2749 - 3


def test_a_bad_file_is_called_by_its_own_name(api):
    rules = sent("my rules.csv", ",,CD3_Er170\nall,T,yes\n")
    refusal = api.post("/labellings/from-rules", json={"name": "type", "rules": rules}).json()["detail"]
    assert refusal.startswith("my rules.csv, line 2")
    assert api.post("/replay", json=sent("tree.json", "[")).json()["detail"].startswith("tree.json is not a tree")
