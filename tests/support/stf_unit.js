// STF's own API unit: its routes, validation, tokens and controllers. It needs RethinkDB and ZeroMQ,
// so those two modules are replaced by calls to stf.js, which starts this in a network namespace.
// Argument: the path of the socket to listen on.
const {EventEmitter} = require('events')

const SECRET = 'for tests'
const stf = path => require(`@devicefarmer/stf/lib/${path}`)
function replace(path, exports) {
  const id = require.resolve(`@devicefarmer/stf/lib/${path}`)
  require.cache[id] = {id, filename: id, loaded: true, exports}
}

// STF's controllers use bluebird's own methods on what the database returns.
const Bluebird = require('bluebird')
const waiting = []
const ask = (name, ...args) =>
  new Bluebird(resolve => process.send({id: waiting.push(resolve) - 1, name, args}))

const user = {
  email: 'ci@example.com', name: 'ci', group: 'ci', privilege: 'user', groups: {subscribed: []},
}
const jwt = () => stf('util/jwtutil').encode({payload: {email: user.email}, secret: SECRET})
replace('db/api', {
  DuplicateSecondaryIndexError: class extends Error {},
  loadAccessToken: token => ask('isToken', token).then(known => known && {jwt: jwt()}),
  loadUser: () => Bluebird.resolve(user),
  loadDevices: () => ask('devices'),
  loadDevice: (_, serial) => ask('device', serial).then(device => ({
    next: done => done(device ? null : new Error('no rows'), device),
  })),
  lockDeviceByCurrent: (_, serial) => ask('device', serial).then(device =>
    device ? {replaced: 1, changes: [{new_val: device}]} : {skipped: 1}),
  unlockDevice: () => Bluebird.resolve(),
  lookupUsersByAdbKey: () => Bluebird.resolve({toArray: () => []}),
  insertUserAdbKey: (_, key) => ask('addKey', key.fingerprint),
})

const sockets = []
replace('util/zmqutil', {
  socket() {
    const socket = Object.assign(new EventEmitter(), {
      subscribe() {}, unsubscribe() {}, close() {},
      send: ([channel, data]) => ask('toDevice', channel, data),
    })
    sockets.push(socket)
    return socket
  },
})
process.on('message', ({id, value, channel, data}) =>
  channel ? sockets.forEach(each => each.emit('message', channel, data)) : waiting[id](value))
process.on('disconnect', () => process.exit())

const endpoints = {push: [], sub: [], pushdev: [], subdev: []}
stf('units/api')({port: process.argv[2], secret: SECRET, ssid: 'ssid', endpoints})
