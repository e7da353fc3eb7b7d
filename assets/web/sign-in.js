const [form, field, problem] = ['form', '#token', '.problem'].map((selector) => document.querySelector(selector));
const WRONG = 'That is not the token.';

/** Gives what went wrong, if anything did. */
async function signIn(token) {
  if (/[^!-~]/.test(token)) return WRONG;
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch('page/sign-in', { method: 'POST', headers }).catch(() => null);
  if (!response) return 'The daemon does not answer. Try again when it runs.';
  if (!response.ok) return response.status === 401 ? WRONG : response.text();
  location.reload();
  return '';
}

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  problem.textContent = await signIn(field.value.trim());
  field.select();
});
field.focus();
