// Preloaded with --require: SIGKILL just before the Nth change that the process publishes under a handoff folder.
// Counting starts at the first change whose path holds KILL_FROM.
const fs = require('node:fs');

let remaining = Number(process.env.KILL_AT_STEP);
let counting = false;
let depth = 0;
for (const name of ['renameSync', 'linkSync', 'unlinkSync', 'rmSync', 'openSync', 'appendFileSync']) {
  const real = fs[name];
  fs[name] = (...args) => {
    const path = String(name === 'renameSync' || name === 'linkSync' ? args[1] : args[0]);
    const changes = depth === 0 && (name !== 'openSync' || args[1] === 'wx') && !path.includes('.tmp');
    const matters = name === 'rmSync' ? fs.existsSync(path) : true;
    if (changes && matters && /\/(handoff|mailbox)\/|\/turns$|^\/proc\/self\/fd\//.test(path)) {
      counting ||= path.includes(process.env.KILL_FROM);
      if (counting && --remaining === 0) process.kill(process.pid, 'SIGKILL');
    }
    depth += 1;
    try {
      return real(...args);
    } finally {
      depth -= 1;
    }
  };
}
