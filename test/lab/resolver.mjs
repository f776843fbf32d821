// The lab's DNS server. A name exists while FOLDER/dns/NAME lists its addresses; every query is logged.
import { createSocket } from 'node:dgram';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import packet from 'dns-packet';

const NO_SUCH_NAME = 3;
const [address, folder] = process.argv.slice(2);
const socket = createSocket('udp4');

socket.on('message', (bytes, peer) => {
  const { id, questions } = packet.decode(bytes);
  const { name, type } = questions[0];
  appendFileSync(`${folder}/dns-queries`, `${name.toLowerCase()}\n`);
  const file = `${folder}/dns/${encodeURIComponent(name.toLowerCase())}`;
  const known = /\w/.test(name) && existsSync(file);
  const answers = (known ? readFileSync(file, 'utf8').split('\n') : [])
    .filter((listed) => isIP(listed) === { A: 4, AAAA: 6 }[type])
    .map((data) => ({ name, type, ttl: 0, data }));
  const flags = packet.RECURSION_DESIRED | packet.RECURSION_AVAILABLE | (known ? 0 : NO_SUCH_NAME);
  socket.send(packet.encode({ type: 'response', id, flags, questions, answers }), peer.port, peer.address);
});

// The log's appearance tells the lab that we are ready.
socket.bind(53, address, () => writeFileSync(`${folder}/dns-queries`, ''));
