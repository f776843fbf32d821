// What `kubectl exec` runs in the sidecar's container. The image holds nothing of sandy's, so the guest comes first on
// stdin, with its length as the argument. The rest of stdio is then joined to the sidecar.
const fs = require('node:fs');

const archive = Buffer.alloc(Number(process.argv[1]));
for (let at = 0, count = 0; at < archive.length; at += count) {
  count = fs.readSync(0, archive, at, archive.length - at);
  if (count === 0) process.exit(1);
}
// An upgrade of sandy on the host must not change a live guest.
if (!fs.existsSync('/opt/sandy/ready')) {
  for (const [name, mode, base64] of JSON.parse(require('node:zlib').gunzipSync(archive))) {
    fs.mkdirSync(require('node:path').dirname(`/opt/sandy/${name}`), { recursive: true });
    fs.writeFileSync(`/opt/sandy/${name}`, base64, { encoding: 'base64', mode });
  }
  fs.writeFileSync('/opt/sandy/ready', '');
}
process.argv = [process.execPath, '', 'sidecar-pipe'];
require('/opt/sandy/guest.cjs');
