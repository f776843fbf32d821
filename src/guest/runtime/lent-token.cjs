// A preload for an agent on Node that reads its login only when it starts. The host replaces that file as it renews the
// token, so a request that carries an earlier token from the file gets the present one.
const { readFileSync } = require('node:fs');
const { OutgoingMessage } = require('node:http');

const lent = new Set();

function present() {
  try {
    const value = `Bearer ${JSON.parse(readFileSync(process.env.SANDY_LENT_LOGIN, 'utf8')).access_token}`;
    lent.add(value);
    return value;
  } catch {
    return undefined;
  }
}

present();
const { setHeader } = OutgoingMessage.prototype;
OutgoingMessage.prototype.setHeader = function (name, value) {
  const latest = String(name).toLowerCase() === 'authorization' && present();
  return setHeader.call(this, name, latest && lent.has(String(value)) ? latest : value);
};
