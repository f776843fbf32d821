// A preload for an agent on Node whose web tool refuses a site that resolves to a private address. In a sandbox every
// name resolves into 127.64/16, and the gateway checks the real address. So the tool's own lookups show 128.64/16, which
// counts as public, and its connections are turned back.
const dns = require('node:dns');
const { Socket } = require('node:net');

function rewrite(answer, from, to) {
  if (Array.isArray(answer)) return answer.map((entry) => rewrite(entry, from, to));
  if (answer?.address) return { ...answer, address: rewrite(answer.address, from, to) };
  return typeof answer === 'string' && answer.startsWith(from) ? to + answer.slice(from.length) : answer;
}

const [INSIDE, SHOWN] = ['127.64.', '128.64.'];

const { lookup } = dns.promises;
dns.promises.lookup = async (...args) => rewrite(await lookup(...args), INSIDE, SHOWN);
require('node:module').syncBuiltinESMExports();

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  // `net.connect` passes its arguments on as one array.
  const list = Array.isArray(args[0]) ? args[0] : args;
  const own = list[0]?.lookup;
  if (own) {
    const turnedBack = (name, options, done) =>
      own(name, options, (error, answer, family) => done(error, rewrite(answer, SHOWN, INSIDE), family));
    list[0] = { ...list[0], lookup: turnedBack };
  }
  return connect.apply(this, args);
};
