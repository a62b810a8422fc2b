// Keeps PouchDB databases in memory for package replicas, which calls it by JSON-RPC 1.0, a message to a line.
import { createInterface } from "node:readline";

import http from "pouchdb-adapter-http";
import memory from "pouchdb-adapter-memory";
import core from "pouchdb-core";
import replication from "pouchdb-replication";

const PouchDB = core.plugin(http).plugin(memory).plugin(replication);

/** @type {Map<string, PouchDB.Database>} */
const databases = new Map();

/**
 * @param {string} name A URL, or the name of a database in memory.
 * @returns {PouchDB.Database}
 */
function open(name) {
  if (!databases.has(name)) {
    databases.set(name, new PouchDB(name, name.startsWith("http") ? { skip_setup: true } : { adapter: "memory" }));
  }
  return databases.get(name);
}

/** @type {Record<string, (db: PouchDB.Database, ...args: any[]) => Promise<unknown>>} */
const calls = {
  put: (db, doc) => db.put(doc),
  compact: (db) => db.compact(),
  replicate: (db, target, ids) => db.replicate.to(open(target), { doc_ids: ids, checkpoint: false, batch_size: 1000 }),
  async leaves(db, id) {
    const [{ doc }] = (await db.allDocs({ keys: [id], include_docs: true, conflicts: true })).rows;
    const { _conflicts: losers = [], ...winner } = doc ?? {};
    return doc ? [winner, ...(await Promise.all(losers.map((rev) => db.get(id, { rev }))))] : [];
  },
};

// A replication asks its source how far it has come, and nothing catches that request's failure if the server goes down.
// Any failure that matters to a call is in its reply.
process.on("unhandledRejection", (error) => console.error(`PouchDB left a failure unhandled: ${error.message}`));

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params: [[name, ...args]] } = JSON.parse(line);
  calls[method](open(name), ...args).then(
    (result) => console.log(JSON.stringify({ id, result: result ?? {} })),
    (error) => console.log(JSON.stringify({ id, error: `${error.name}: ${error.message}` })),
  );
}
process.exit(0);
