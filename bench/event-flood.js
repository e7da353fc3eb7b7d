// Loaded into a daemon with --import. After SIGUSR2 and the next request for its status, it makes 1,000 events a second.
process.once('SIGUSR2', async () => {
  const { Daemon } = await import('../dist/daemon/daemon.js');
  const { CROSSING } = await import('../test/support/simulated-device.js');
  const { currentHealth } = Daemon.prototype;
  Daemon.prototype.currentHealth = function () {
    Daemon.prototype.currentHealth = currentHealth;
    setInterval(() => {
      for (let event = 0; event < 100; event++) this.bus.publishEvent({ type: 'line_cross', ...CROSSING });
    }, 100).unref();
    return currentHealth.call(this);
  };
});
