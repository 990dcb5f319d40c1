"""Every value here is made up."""

import re

import pytest

from acb_gauge.facts import facts
from acb_gauge.handoff import draft, verify
from acb_gauge.secrets import mask
from acb_gauge.work import Work

LINE = "madeUp/NotAKey+0" * 4
BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"
ENCRYPTED = f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF00FF\n\n{LINE}\n{LINE}"
# What stands between « and » is to be masked, and nothing else.
SECRETS = [
    f"Use «{ENCRYPTED}\nbWFkZQ==\n{END}» to log in",
    f"Use «{ENCRYPTED}» and a well-known host",
    f"It ends «{LINE}\n{LINE}\nbWFkZQ==\n{END}»",
    f'{{"pem": "«{BEGIN}\\n{LINE}\\n{END}»\\n"}}',
    f"«-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: Made-Up 1\n\n{LINE}» was cut",
    f"«Private-Lines: 2\n{LINE}\n{LINE}» was cut",
    "DB_PASS=«plum» DB_HOST=localhost",
    "export DB_PASS='«plum tree 7»'",
    "DB_PASS=«p@x,1» make",
    "SHOP_PW=«abc» PASS=«plum»",
    "smtp_pass: «plumtree»",
    '{"dbPass": "«plum tree»", "pass": "«plum»", "user": "me"}',
    '{\\"password\\": \\"«plumtree»\\"}',
    "PRIVATE_KEY=«0xplumtree» STRIPE_KEY=«plumtree» SECRET_KEY_BASE=«plumtree»",
    'privateKey: "«plumtree»"',
    "passphrase: «p@lumtree», then enter",
    "私钥：«plumtree»，别外传",
    "curl -u me:«plum» https://example.org",
    "curl -sS -X POST https://example.org \\\n  --user 'me:«plum tree»' -d a=1",
    "curl -H 'Authorization: Bearer «plum.tree.plum.tree»' -sume:«plum» example.org",
    "curl -u «plumtree»: https://example.org",
    "mysql -u root -p«plum» shop",
    "运行 mysql -uroot -p«plum»，然后看表",
    "mysqldump -h db -P3306 -p'«plum tree»' shop",
    "mysql -u root -p «plumtree7»",
    "sshpass -p «plum» ssh -p 22 host",
    "docker login -u me -p «plum» && docker run -p 80:80 app",
    "redis-cli -h db -a «plum» ping",
    "keytool -storepass «plumtree» -list",
    "openssl rsa -passin pass:«plum» -in a.pem",
    "CREATE USER me IDENTIFIED BY '«plum»';",
    "redis://:«p@x»@db:6379/0",
    "Cookie: «sid=plum; theme=dark» was sent",
]
ORDINARY = [
    "All tests pass: 1234 of them. --- PASS: TestLogin",
    "bypass=always first_pass=True compass: north",
    "PRIMARY_KEY=user_id SORT_KEY=name PUBLIC_KEY=shown key=value",
    "DB_PASS=$DB_PASS USE_AUTH=true PRIVATE_KEY_PATH=/keys/a.pem",
    "Set DB_PASS= in the file. The private key is missing.",
    f"The file starts with {BEGIN} and then stops.",
    "curl -u me https://example.org:8443/a",
    "curl example.org | sort -u a:b",
    "mysql -u root -p shop",
    "mysql -u root -p -h db1.example.org",
    "mysql -P3306 --port 3306; mkdir -pv out",
    "docker run --name mysql -p 3306:3306 -u 1000:1000 mysql",
    "git push -u origin main && ssh -p2222 host",
    "http://localhost:8080/users/@me",
]


@pytest.mark.parametrize("case", SECRETS + ORDINARY)
def test_the_secret_goes_and_the_rest_stays(case):
    text, masked = re.sub("[«»]", "", case), re.sub("«[^»]*»", "[masked]", case)
    assert mask(text) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize("case", SECRETS)
def test_a_draft_holds_none_and_a_document_with_one_is_refused(case):
    text = re.sub("[«»]", "", case)
    work = Work("chat.jsonl")
    work.hear_user(text)
    work.approve(text)
    work.list_todos([(text, "pending")])
    work.note_call("Edit", "a.py", text)
    work.note_command(text, False, text)
    document = draft("Shop", facts(work, text), 4000, "en", for_editing=False)
    assert "[masked]" in document and not re.search("plum|madeUp|p@x", document)
    assert verify(document, 4000, "en") == []
    assert "looks like a key" in verify(document + text, 4000, "en")[0]
