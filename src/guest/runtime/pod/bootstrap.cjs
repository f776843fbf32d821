// The image holds nothing of sandy's. This waits for the guest from the host, unpacks it and becomes the sidecar.
const fs = require('node:fs');

const waiting = setInterval(() => {
  if (process.uptime() > 600) process.exit(75);
  if (!fs.existsSync('/tmp/guest.gz')) return;
  clearInterval(waiting);
  for (const [name, mode, base64] of JSON.parse(require('node:zlib').gunzipSync(fs.readFileSync('/tmp/guest.gz')))) {
    fs.mkdirSync(require('node:path').dirname(`/opt/sandy/${name}`), { recursive: true });
    fs.writeFileSync(`/opt/sandy/${name}`, base64, { encoding: 'base64', mode });
  }
  fs.writeFileSync('/opt/sandy/ready', '');
  process.argv = [process.execPath, '', 'sidecar'];
  require('/opt/sandy/guest.cjs');
}, 10);
