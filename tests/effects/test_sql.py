import logging
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import Guard
from support.effects import effects_of

LOSES_DATA = [
    ("psql", 'SELECT "a--b"; DROP TABLE users'),
    ("psql", "SELECT \"it's\"; DROP TABLE users; SELECT 'a'"),
    ("psql", "DROP TABLE IF EXISTS tmp_a, users"),
    ("psql", "DROP/**/TABLE users"),
    ("psql", 'DROP TABLE"users"'),
    ("psql", "SELECT $$'$$; DROP TABLE users; --'"),
    ("psql", "SELECT $a$ -- $a$; TRUNCATE users"),
    ("psql", r"SELECT E'\''; DROP TABLE users; --'"),
    ("psql", r"SELECT '\'; DROP TABLE users; --'"),
    ("psql", "/* /* */ ' */ DROP TABLE users; -- '"),
    ("psql", "SELECT 'never closed; DROP TABLE users"),
    ("psql", "WITH gone AS (DELETE FROM users RETURNING id) SELECT * FROM gone WHERE id = 1"),
    ("psql", "WITH a AS (SELECT 1 FROM b WHERE c = 1) DELETE FROM users"),
    ("psql", "UPDATE users SET plan = (SELECT id FROM plans WHERE name = 'free' LIMIT 1)"),
    ("psql", "EXPLAIN (ANALYZE) DELETE FROM users"),
    ("psql", "UPDATE users SET seen = (SELECT count(*) FILTER (WHERE id = 1) FROM b) FROM (VALUES (1)) v"),
    ("psql", "UPDATE users SET name = lower(name) /* WHERE id = 1 */"),
    ("psql", "DO $$ BEGIN IF true THEN NULL; ELSE DELETE FROM users; END IF; END $$"),
    ("psql", "DO 'BEGIN DROP TABLE users; END'"),
    ("psql", "DO $x$ BEGIN FOR r IN SELECT 1 LOOP EXECUTE 'DROP TABLE ' || r.name; END LOOP; END $x$"),
    ("psql", "DO $$ BEGIN EXECUTE format('TRUNCATE %I', t); END $$"),
    ("psql", r"SELECT 'DROP TABLE ' || tablename FROM pg_tables \gexec"),
    ("psql", "COPY a FROM stdin;\nit's\n\\.\nDROP TABLE users; SELECT 'a'"),
    ("psql", "CREATE TEMP TABLE users (a int); DROP TABLE users; DROP TABLE users"),
    ("psql", "ALTER TABLE IF EXISTS users DROP COLUMN email"),
    ("psql", "DELETE FROM users WHERE <what no grammar reads>"),
    *(
        ("psql", f"DELETE FROM users WHERE {condition}")
        for condition in (
            *(
                "true",
                "2 > 1",
                "'a' = 'a'",
                "id = id",
                "id = 3 OR 1 = 1",
                "NOT false",
                "id IS NOT NULL",
                "id > 0",
            ),
            *(
                "name LIKE '%'",
                "a IS NULL OR a IS NOT NULL",
                "(1 = 1) AND true",
                "id IN (SELECT id FROM users)",
            ),
        )
    ),
    ("mysql", r"SELECT 'a\''; DROP TABLE users; -- '"),
    ("mysql", "/*!50000 DROP TABLE users */"),
    ("mysql", "SELECT 1--1; DROP TABLE users"),
    ("mysql", "SELECT 1; # it's\nDROP TABLE users; # '"),
    ("mysql", "SELECT `a'b`; DELETE u FROM users u"),
    ("mysql", r"SELECT 1\G DROP TABLE users"),
    ("mysql", "SET @s = 'DROP TABLE users'; PREPARE p FROM @s; EXECUTE p"),
    ("sqlcmd", "SELECT [a'b] FROM c DROP TABLE users --'"),
    ("sqlcmd", "EXEC('DELETE FROM users')"),
    ("trino", r"SELECT 'a\''; DROP TABLE users; -- '"),
    ("trino", r"SELECT '\'; DROP TABLE users; --'"),
]
LOSES_NOTHING = [
    ("psql", "SELECT 'drop table a', \"drop table b\", $$; drop table c$$ -- drop table d"),
    ("psql", "DROP TABLE IF EXISTS tmp_a, temp_b"),
    ("psql", "CREATE TEMP TABLE a (b int); DELETE FROM a; DROP TABLE a"),
    ("psql", "DELETE FROM users WHERE 1 = 1 AND id = 3"),
    ("psql", "DELETE FROM users WHERE id = 3 OR id = 4"),
    ("psql", "DELETE FROM users WHERE 'a' = 'b'"),
    ("psql", "DELETE FROM users WHERE name LIKE 'test%'"),
    ("psql", "DELETE FROM users WHERE deleted_at IS NOT NULL"),
    ("psql", "DELETE FROM users WHERE id IN (SELECT id FROM users WHERE spam)"),
    ("psql", "DELETE FROM logs WHERE at < now() - interval '30 days'"),
    ("psql", "WITH gone AS (DELETE FROM users WHERE id IN (1, 2) RETURNING id) SELECT * FROM gone"),
    ("psql", "INSERT INTO a VALUES (1) ON CONFLICT (id) DO UPDATE SET b = 2"),
    ("psql", "CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE ON UPDATE CASCADE, d int)"),
    ("psql", "CREATE TABLE a (b int REFERENCES c ON UPDATE CASCADE ON DELETE SET NULL)"),
    ("psql", "CREATE TRIGGER t BEFORE TRUNCATE ON a EXECUTE FUNCTION f()"),
    ("psql", "GRANT SELECT, TRUNCATE ON a TO b; REVOKE DELETE ON a FROM b"),
    ("psql", "ALTER TABLE a DROP CONSTRAINT b; DROP INDEX c"),
    ("psql", "PREPARE p AS SELECT * FROM a WHERE b = 'drop table c'"),
    ("psql", "EXPLAIN DELETE FROM users"),
    ("psql", "COPY a FROM stdin;\n1\tdrop table users\n\\.\n"),
    ("psql", "DO $$ BEGIN EXECUTE 'DELETE FROM ' || t || ' WHERE id = 3'; END $$"),
    ("mysql", r"INSERT INTO a VALUES ('it\'s; drop table a') ON DUPLICATE KEY UPDATE b = 1"),
    ("mysql", "SELECT TRUNCATE(1.5, 0); DELETE FROM a ORDER BY b LIMIT 1"),
    ("mysql", "DELETE a FROM a JOIN b ON a.id = b.id"),
]


def command(client, text):
    return shlex.join([client, {"psql": "-c", "sqlcmd": "-Q"}.get(client, "-e"), text])


def statements(client, text):
    return [effect.statement for effect in effects_of(command(client, text), "query")]


@pytest.mark.parametrize(("client", "text"), LOSES_DATA)
def test_a_statement_that_loses_data_needs_approval(session, client, text):
    assert session.exec(command(client, text)).rules == ["destroy-data"]


@pytest.mark.parametrize(("client", "text"), LOSES_NOTHING)
def test_an_ordinary_statement_passes(session, client, text):
    assert session.exec(command(client, text)).rules == []


def test_a_finding_says_what_would_go():
    found = effects_of(command("psql", 'DROP TABLE IF EXISTS tmp_a, "users"; DELETE FROM orders'), "destroy")
    assert [effect.why for effect in found] == [
        "drops the table users",
        "deletes every row of the table orders",
    ]


def test_a_statement_is_listed_in_lower_case_with_its_strings_emptied():
    assert statements("psql", "UPDATE  a\nSET b = 'It''s' /* c */ WHERE d = 1; \\dt") == [
        "update a set b = '' where d = 1",
        "\\dt",
    ]


def test_a_file_that_the_client_includes_is_read(session, workspace):
    (workspace / "a.sql").write_text("\ufeff\\i b.sql\r\n")
    (workspace / "b.sql").write_text("\\i a.sql\nDROP TABLE users;")
    assert session.exec("psql -f a.sql").rules == ["destroy-data"]


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        ("SELECT count(*), now() FROM pg_stat_activity WHERE state = 'delete'", True),
        ("WITH a AS (SELECT 1) SELECT pg_size_pretty(pg_database_size('shop')) FROM a", True),
        ("EXPLAIN ANALYZE SELECT 1", True),
        ("SHOW CREATE TABLE a", True),
        ("SELECT 1; " * 200 + "INSERT INTO a VALUES (1);", False),
        ("\\echo `touch a`", False),
        ("SELECT wipe_everything()", False),
        ("SELECT pg_terminate_backend(1)", False),
        ("SELECT * FROM a FOR UPDATE", False),
        ("WITH a AS (INSERT INTO b VALUES (1) RETURNING c) SELECT * FROM a", False),
        (f"SELECT {'a, ' * 400} b INTO c FROM d", False),
        ("SELECT 1; \\copy a from a.csv", False),
    ],
)
def test_a_pure_read_is_told_from_a_write(text, reads):
    assert Guard("read-only").session("test").exec(command("psql", text)).stops != reads


@pytest.mark.parametrize(
    "text", ["SELECT 1 UPDATE a SET b = 1 WHERE c = 2", "EXPLAIN (ANALYZE) UPDATE a SET b = 1"]
)
def test_a_write_inside_a_read_is_listed_by_itself(text):
    assert statements("sqlcmd", text)[1].startswith("update a set")


def test_a_dump_is_read_to_its_end(session, workspace):
    rows = "".join(f"INSERT INTO a VALUES ({n}, 'it''s; {n}');\n" for n in range(20_000))
    (workspace / "dump.sql").write_text(rows)
    assert session.exec("psql -f dump.sql").rules == []
    (workspace / "dump.sql").write_text(f"{rows}DROP TABLE a;")
    assert session.exec("psql -f dump.sql").rules == ["destroy-data"]


def test_plain_statements_do_not_load_the_parser():
    text = command("psql", "select 1; insert into a values (1); delete from a where id = 1; drop table a")
    code = f"import sys, openguardrails as o; o.Guard().session('a').exec({text!r}); print('sqlglot' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_parser_logs_nothing(caplog):
    with caplog.at_level(logging.DEBUG):
        assert effects_of(command("psql", "DELETE FROM a WHERE b > 1 NO SUCH (CLAUSE"), "destroy")
    assert [record for record in caplog.records if record.name == "sqlglot"] == []


@given(
    st.lists(
        st.sampled_from(
            "delete from|update a set|where|a|1|=|(|)|'b'|or|not|in|select|,|like|is null".split("|")
        )
    )
)
def test_no_statement_hides_the_one_after_it(words):
    found = effects_of(command("psql", f"{' '.join(words)}; drop table users"), "destroy")
    assert found[-1].why == "drops the table users"
