// Preloaded with --require: SIGKILL just before the Nth change that the process makes outside its scratch space.
const fs = require('node:fs');

let remaining = Number(process.env.KILL_AT_WRITE);
for (const name of ['renameSync', 'unlinkSync', 'rmdirSync', 'mkdirSync', 'symlinkSync', 'chmodSync']) {
  const real = fs[name];
  fs[name] = (...args) => {
    const path = String(name === 'renameSync' || name === 'symlinkSync' ? args[1] : args[0]);
    const resolved = path.replace(/^\/proc\/self\/fd\/\d+/, (folder) => fs.readlinkSync(folder));
    const counts = /\/home\/app\/|\/(timelines|stat|files)\//.test(resolved) && !resolved.includes('/scratch/');
    if (counts && --remaining === 0) process.kill(process.pid, 'SIGKILL');
    return real(...args);
  };
}
