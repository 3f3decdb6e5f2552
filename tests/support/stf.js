// A lab for STF's API unit (stf_unit.js): the database, and a device unit with STF's own adb bridge
// for each phone. It listens only on loopback, and passes /api on to the unit. /test is for tests.
// Argument: JSON with `token`, the provider's adb `port`, the unit's `socket`, and `phones` (serial,
// adb, model, platform). It prints its port, and ends when its input closes.
const {spawn} = require('child_process')
const http = require('http')
const {Adb} = require('@devicefarmer/adbkit')
const wire = require('@devicefarmer/stf/lib/wire')
const wireutil = require('@devicefarmer/stf/lib/wire/util')
const router = require('@devicefarmer/stf/lib/wire/router')

const config = JSON.parse(process.argv[2])
// With this `bin`, adbkit cannot start an adb server.
const adb = Adb.createClient({host: '127.0.0.1', port: config.port, bin: '/bin/false'})
const phones = new Map(config.phones.map(phone => [phone.serial, {...phone, owner: null}]))
const keys = new Set()
const events = []
let lostReplies = []

// The unit is written to listen on every interface, so it gets a network with none.
const unshare = ['--net', ...process.getuid() ? ['--map-root-user'] : []]
const unit = spawn('unshare', [...unshare, process.execPath, `${__dirname}/stf_unit.js`, config.socket],
  {stdio: ['ignore', 'ignore', 'inherit', 'ipc'], serialization: 'advanced'})
unit.on('exit', () => process.exit(1))
const publish = (channel, message) => unit.send({channel, data: wireutil.envelope(message)})

function closeBridge(phone) {
  if (phone.bridge) phone.bridge.end().close()
  phone.bridge = null
}

function openBridge(phone, opened) {
  closeBridge(phone)
  const auth = key => keys.has(key.fingerprint) ? Promise.resolve() : Promise.reject(new Error())
  const bridge = phone.bridge = adb.createTcpUsbBridge(phone.adb, {auth})
  bridge.on('error', () => {})
  bridge.on('connection', link => link.on('userActivity', () => phone.activity++))
  bridge.listen(0, '127.0.0.1', () => opened(`127.0.0.1:${bridge.server.address().port}`))
}

function deviceUnit(phone) {
  return router()
    .on(wire.GroupMessage, (_, {owner, timeout}) => {
      // Someone joined a moment ago, which the database did not show yet. STF sends no news then.
      if (phone.rival) return Object.assign(phone, {owner, rival: false})
      Object.assign(phone, {owner, timeout, activity: 0})
      events.push(`book ${phone.serial}`)
      publish(wireutil.global, new wire.JoinGroupMessage(phone.serial, owner))
    })
    .on(wire.UngroupMessage, () => {
      const {owner} = phone
      closeBridge(phone)
      phone.owner = null
      events.push(`release ${phone.serial}`)
      publish(wireutil.global, new wire.LeaveGroupMessage(phone.serial, owner, 'ungroup_request'))
    })
    .on(wire.ConnectStartMessage, channel =>
      openBridge(phone, url => publish(channel, new wire.ConnectStartedMessage(phone.serial, url))))
    .on(wire.ConnectStopMessage, channel => {
      closeBridge(phone)
      publish(channel, new wire.ConnectStoppedMessage(phone.serial))
    })
    .handler()
}

const row = ({serial, model, platform, owner}) => ({
  serial, model, cpuPlatform: platform, channel: serial, present: true, ready: true, group: {},
  owner: owner && {email: owner.email, name: owner.name},
})
const calls = {
  isToken: token => token === config.token,
  devices: () => [...phones.values()].map(row),
  device: serial => phones.has(serial) && row(phones.get(serial)),
  addKey: fingerprint => void keys.add(fingerprint),
  toDevice: (channel, data) => phones.has(channel) && void deviceUnit(phones.get(channel))(channel, data),
}
unit.on('message', ({id, name, args}) => unit.send({id, value: calls[name](...args)}))

const controls = {
  events: ({clear}) => clear ? events.splice(0) : events,
  set: ({serial, ...values}) => void Object.assign(phones.get(serial), values),
  get: ({serial, name}) => phones.get(serial)[name],
  lose: ({requests}) => lostReplies = requests,
}

const server = http.createServer(async (request, response) => {
  const {method, url, headers} = request
  if (url.startsWith('/test/')) {
    let text = ''
    for await (const chunk of request) text += chunk
    return response.end(JSON.stringify({value: controls[url.slice(6)](JSON.parse(text)) ?? null}))
  }
  const lost = `${method} ${url}` === lostReplies[0] && lostReplies.shift()
  const passed = http.request({socketPath: config.socket, method, path: url, headers}, reply => {
    if (lost) return response.destroy()
    // A careless proxy may repeat the header, and the farm must not pass that on.
    if (reply.statusCode === 401) {
      return response.writeHead(401).end(JSON.stringify({description: headers.authorization}))
    }
    reply.pipe(response.writeHead(reply.statusCode, reply.headers))
  })
  request.pipe(passed.on('error', () => response.writeHead(502).end()))
})
server.listen(0, '127.0.0.1', () => console.log(server.address().port))
process.stdin.on('end', () => process.exit()).resume()
