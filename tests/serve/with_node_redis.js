// Uses a server through node-redis: node with_node_redis.js PORT
const { deepEqual, rejects } = require("assert/strict");
const { createClient } = require("redis");

async function main(port) {
  const client = createClient({ socket: { host: "127.0.0.1", port }, password: "sesame" });
  await client.connect();
  const { bf, cf } = client;

  const { multi, omem, cmd, user } = await client.clientInfo();
  deepEqual([multi, omem, cmd, user], [-1, 0, "client", "default"]);

  deepEqual(await bf.reserve("seen", 0.001, 1000), "OK");
  await rejects(bf.reserve("seen", 0.001, 1000), /item exists/);
  deepEqual(await Promise.all(["a", "b", "a"].map((key) => bf.add("seen", key))), [true, true, false]);
  deepEqual(await bf.mAdd("seen", ["b", "c"]), [false, true]);
  deepEqual(await bf.mExists("seen", ["c", "z"]), [true, false]);
  const info = await bf.info("seen");
  deepEqual([info.capacity, info.numberOfInsertedItems], [1000, 3]);
  deepEqual(await client.multi().bf.add("seen", "d").bf.exists("seen", "d").exec(), [true, true]);

  deepEqual(await cf.add("counted", "a"), true);
  deepEqual(await cf.del("counted", "a"), true);
  deepEqual(await cf.exists("counted", "a"), false);
  await client.quit();
}

main(Number(process.argv[2]));
