/** Runs a script that borrows the tests' helpers, which expect something to register their clean-up with. */
export async function runScript(body) {
  const cleanUps = [];
  try {
    await body({ teardown: (cleanUp) => cleanUps.unshift(cleanUp) });
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}
