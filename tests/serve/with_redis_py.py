"""Uses a server through redis-py: with_redis_py.py PORT PROTOCOL"""
import sys

import redis

port, protocol = map(int, sys.argv[1:])
options = {"protocol": 3} if protocol == 3 else {}
client = redis.Redis("127.0.0.1", port, password="sesame", client_name="test", **options)
bf, cf = client.bf(), client.cf()

assert client.ping() and client.info()["loading"] == 0
assert client.client_info()["name"] == "test"
assert bf.create("seen", 0.001, 1000)
added = bf.add("seen", "a")
assert added == 1 and isinstance(added, bool) == (protocol == 3)
assert bf.madd("seen", "a", "b") == [0, 1]
assert bf.insert("seen", ["b", "c"], noCreate=True) == [0, 1]
assert bf.mexists("seen", "c", "z") == [1, 0]
info = bf.info("seen")
if isinstance(info, dict):
    assert (info[b"Capacity"], info[b"Number of items inserted"]) == (1000, 3)
else:
    assert (info.capacity, info.insertedNum) == (1000, 3)
try:
    bf.create("seen", 0.001, 1000)
    sys.exit("a filter was made twice")
except redis.ResponseError as error:
    assert str(error) == "item exists"

pipeline = client.pipeline()
pipeline.execute_command("BF.ADD", "seen", "d").execute_command("BF.ADD", "seen", "d")
assert pipeline.expire("seen", 5000).execute() == [1, 0, True]
assert 4000 < client.ttl("seen") <= 5000

assert cf.create("counted", 1000) and cf.add("counted", "a") and not cf.addnx("counted", "a")
info = cf.info("counted")
assert (info[b"Number of items inserted"] if isinstance(info, dict) else info.insertedNum) == 1
assert cf.delete("counted", "a") and not cf.exists("counted", "a")

iterator, data = client.execute_command("BF.SCANDUMP", "seen", 0)
while iterator:
    bf.loadchunk("copy", iterator, data)
    iterator, data = client.execute_command("BF.SCANDUMP", "seen", iterator)
assert bf.mexists("copy", "d", "z") == [1, 0]
assert sorted(client.scan_iter(match="co*")) == [b"copy", b"counted"]
