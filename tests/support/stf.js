// A stand-in for STF's REST API, in front of STF's own adb bridge. It listens only on loopback.
// Argument: JSON with `token`, the provider's adb `port`, and `phones` (serial, adb, model, platform).
// It prints its port, and ends when its input closes. /test/* is for the tests.
const http = require('http')
const {Adb} = require('@devicefarmer/adbkit')

const config = JSON.parse(process.argv[2])
// With this `bin`, adbkit cannot start an adb server.
const adb = Adb.createClient({host: '127.0.0.1', port: config.port, bin: '/bin/false'})
const phones = new Map(config.phones.map(phone => [phone.serial, {...phone, owner: null}]))
const keys = new Set()
const events = []
let failures = []

function closeBridge(phone) {
  if (phone.bridge) phone.bridge.end().close()
  phone.bridge = null
}

function release(phone, event) {
  clearTimeout(phone.timer)
  closeBridge(phone)
  phone.owner = null
  events.push(`${event} ${phone.serial}`)
}

function openBridge(phone, reply) {
  closeBridge(phone)
  const auth = key => keys.has(key.fingerprint) ? Promise.resolve() : Promise.reject(new Error())
  const bridge = phone.bridge = adb.createTcpUsbBridge(phone.adb, {auth})
  bridge.on('error', () => {})
  bridge.on('connection', link => link.on('userActivity', () => phone.owner && phone.timer.refresh()))
  bridge.listen(0, '127.0.0.1', () =>
    reply(200, {remoteConnectUrl: `127.0.0.1:${bridge.server.address().port}`}))
}

function api(method, path, body, reply) {
  if (path === 'devices') {
    return reply(200, {devices: [...phones.values()].map(phone => ({
      serial: phone.serial, model: phone.model, cpuPlatform: phone.platform, present: true,
      ready: true, using: Boolean(phone.owner), owner: phone.owner && {name: phone.owner},
    }))})
  }
  if (path === 'user/adbPublicKeys') {
    return Adb.util.parsePublicKey(body.publickey).then(key => {
      keys.add(key.fingerprint)
      reply(200, {})
    })
  }
  const [, , serial, remote] = path.split('/')
  const phone = phones.get(serial ? decodeURIComponent(serial) : body.serial)
  if (!phone) return reply(404, {description: 'Device not found'})
  if (!serial) {
    if (phone.owner) return reply(403, {description: 'Device is being used or not available'})
    phone.owner = 'us'
    phone.timer = setTimeout(() => release(phone, 'lapse'), body.timeout)
    events.push(`book ${phone.serial}`)
    return reply(200, {})
  }
  if (phone.owner !== 'us') return reply(403, {description: 'Device is not owned by you'})
  if (method === 'POST') return openBridge(phone, reply)
  remote ? closeBridge(phone) : release(phone, 'release')
  reply(200, {})
}

const server = http.createServer(async (request, response) => {
  let text = ''
  for await (const chunk of request) text += chunk
  const body = JSON.parse(text || '{}')
  const path = request.url.split('?')[0].replace('/api/v1/', '')
  const reply = (status, data) =>
    response.writeHead(status).end(JSON.stringify({success: status === 200, ...data}))
  if (path === '/test/events') return reply(200, {events: body.clear ? events.splice(0) : events})
  if (path === '/test/owner') return reply(200, {owner: phones.get(body.serial).owner = body.owner})
  if (path === '/test/fail') return reply(200, {failures: failures = body.requests})
  const given = request.headers.authorization
  // A careless proxy may repeat the header, and the farm must not pass that on.
  if (given !== `Bearer ${config.token}`) return reply(401, {description: `Bad Credentials: ${given}`})
  // The work is done, and only the reply is lost.
  const lost = `${request.method} ${path}` === failures[0] && failures.shift()
  api(request.method, path, body, lost ? () => reply(504, {description: 'No response'}) : reply)
})
server.listen(0, '127.0.0.1', () => console.log(server.address().port))
process.stdin.on('end', () => process.exit()).resume()
