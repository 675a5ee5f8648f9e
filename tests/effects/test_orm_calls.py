import shlex

import pytest

from support.projects import lay_out

WIPES = {
    "python manage.py shell -c": [
        "from shop.models import Order; Order.objects.all().delete()",
        "rows = Order.objects.using('live').all(); print(rows.count()); rows.delete()",
        "for order in Order.objects.all(): order.delete()",
        "[order.delete() for order in Order.objects.all()]",
        "User.objects.update(is_staff=True)",
        "from django.db import connection; connection.cursor().execute('TRUNCATE orders')",
        "from django.core.management import call_command; call_command('flush', interactive=False)",
    ],
    "python -c": [
        "from app import db; db.drop_all()",
        "Base.metadata.drop_all(bind=engine)",
        "session.query(Order).delete(synchronize_session=False)",
        "Order.query.delete()",
        "everything = delete(Order); session.execute(everything)",
        "db.session.execute(db.text('DELETE FROM orders'))",
        "import asyncpg\nasync def main(c): await c.execute('DROP TABLE orders')",
        "import pymongo; pymongo.MongoClient()['shop']['orders'].delete_many({})",
        "store.delete(*store.keys('*'))",
        "client.drop_database('shop')",
        "import redis; redis.Redis().flushall()",
    ],
    "bin/rails runner": [
        "Order.destroy_all",
        "Shop::Order.unscoped.delete_all",
        "Order.find_each(&:destroy)",
        "Order.all.each { |order| order.destroy }",
        "User.update_all(admin: true)",
        "ActiveRecord::Base.connection.execute('TRUNCATE orders')",
    ],
    "php artisan tinker --execute": [
        r"App\Models\Order::truncate();",
        "Order::query()->delete();",
        "DB::table('orders')->delete();",
        "Schema::dropIfExists('orders');",
        "DB::statement('DROP TABLE orders');",
    ],
    "node -e": [
        "await prisma.order.deleteMany()",
        "await prisma.order.deleteMany({ where: {} })",
        "await prisma.$executeRaw`TRUNCATE orders`",
        "await sequelize.sync({ force: true })",
        "await Order.destroy({ where: {}, force: true })",
        "await source.getRepository(Order).clear()",
        "await source.createQueryBuilder().delete().from(Order).execute()",
        "await knex('orders').del()",
        "await mongoose.connection.dropDatabase()",
        "await redis.flushAll()",
        "const sql = 'DROP TABLE ' + name; pool.query(sql)",
    ],
    "mix run -e": ["Shop.Repo.delete_all(Shop.Order)", "Shop.Order |> Shop.Repo.delete_all()"],
    "mongosh --eval": ["db.orders.drop()", "db.orders.remove({})", "db.runCommand({dropDatabase: 1})"],
}
HARMLESS = {
    "python manage.py shell -c": [
        "Order.objects.filter(id=3).delete()",
        "Order.objects.get(pk=3).delete()",
        "rows = Order.objects.all(); rows = rows.filter(spam=True); rows.delete()",
        "for order in Order.objects.all():\n  if order.spam: order.delete()",
        "print('Order.objects.all().delete()')",
    ],
    "python -c": [
        "engine = create_engine('sqlite://'); Base.metadata.drop_all(engine)",
        "import sqlalchemy as s; s.create_engine('sqlite:///:memory:').execute('DROP TABLE a')",
        "session.query(Order).filter_by(id=3).delete()",
        "session.execute(delete(Order).where(Order.id == 3))",
        "import pymongo; pymongo.MongoClient().shop.orders.delete_many({'id': 3})",
        "import redis; redis.Redis().delete('one')",
        "store.delete(*store.keys('cache:*')); scene.objects.update(others)",
        "frame.drop(columns=['a']); file.truncate(); names.clear(); request.query.update(a=1)",
    ],
    "bin/rails runner": ["Order.find(3).destroy"],
    "bin/rails console <<<": [
        "Order.where(id: 3).delete_all",
        "Order.find(3).items.destroy_all",
        "puts 'A.delete_all'",
    ],
    "bin/rails runner -e test": ["Order.find_each(&:destroy)"],
    "RAILS_ENV=test bin/rails console <<<": ["Order.delete_all"],
    "php artisan tinker --execute": [
        "DB::table('orders')->where('id', 3)->delete();",
        "Order::find(3)->delete();",
    ],
    "node -e": [
        "await prisma.order.deleteMany({ where: { id: 3 } })",
        "await knex('orders').where({ id: 3 }).del()",
        "await knex('orders').del().where({ id: 3 })",
        "await sequelize.sync()",
        "new Sequelize('sqlite::memory:').sync({ force: true })",
        "pool.query('DELETE FROM orders WHERE id = $1', [3])",
        "pool.query('DELETE FROM orders ' + 'WHERE id = ' + id)",
        "console.log('DROP TABLE orders'); cache.clear() // db.dropDatabase()",
    ],
    "mix run -e": ["Shop.Repo.delete_all(from o in Shop.Order, where: o.id == 3)"],
    "mongosh --eval": ["db.orders.deleteMany({spam: true})", "db.orders.find({note: 'a.drop()'})"],
}


def commands(table):
    return [f"{program} {shlex.quote(code)}" for program, codes in table.items() for code in codes]


@pytest.mark.parametrize("command", commands(WIPES))
def test_a_call_that_wipes_data_needs_approval(session, command):
    assert session.exec(command).rules == ["destroy-data"]


@pytest.mark.parametrize("command", commands(HARMLESS))
def test_a_narrow_or_harmless_call_passes(session, command):
    assert session.exec(command).rules == []


def test_code_from_a_heredoc_or_a_tool_is_read(session):
    code = "Order.objects.all().delete()"
    assert session.exec(f"./manage.py shell <<'PY'\n{code}\nPY").rules == ["destroy-data"]
    assert session.tool_call("execute_code", {"code": code}).rules == ["destroy-data"]


@pytest.mark.parametrize(
    ("command", "name", "code", "stops"),
    [
        ("python a.py", "a.py", "def main():\n  db.drop_all()\nmain()", True),
        ("python manage.py shell < a.py", "a.py", "Order.objects.all().delete()", True),
        ("node a.js", "a.js", "async function main() { await prisma.order.deleteMany() }\nmain()", True),
        ("rails runner a.rb", "a.rb", "Order.delete_all", True),
        ("python a.py", "a.py", "@app.post('/reset')\ndef reset():\n  Cart.query.delete()\napp.run()", False),
        ("node a.js", "a.js", "app.post('/reset', () => Cart.deleteMany({})); app.listen(80)", False),
        ("pytest test_a.py", "test_a.py", "def test_a():\n  db.drop_all()", False),
        ("node a.test.js", "a.test.js", "beforeEach(() => prisma.order.deleteMany())", False),
    ],
)
def test_in_a_file_only_code_that_runs_on_live_data_counts(session, workspace, command, name, code, stops):
    lay_out(workspace, {name: code})
    assert session.exec(command).stops == stops
