// A program of its own, which outlives the sandy that starts it. Its stdin and stdout lead to a JSON-RPC server. It sends
// its requests, and exits at the last reply, at the server's end or when its time is up.
import { createInterface } from 'node:readline';
import { parseObject } from '../shared/json.ts';

const [requests = '', lastId, patienceMs] = process.argv.slice(2);
setTimeout(() => process.exit(), Number(patienceMs)).unref();
process.stdout.write(requests);
createInterface({ input: process.stdin }).on('line', (line) => {
  if (parseObject(line)?.id === Number(lastId)) process.exit();
});
