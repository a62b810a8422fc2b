// Keeps the token for as long as a tab of the console is open. A new tab gets it from the others.
//
// A tab that is at another site, or closed and restored later, hears no message. So signing out leaves its time where
// every tab can read it, and a token counts only if it was given after that.

const tabs = new BroadcastChannel("couchbell");

export const lastSignOut = () => localStorage.getItem("signed-out") ?? "";
const isSignedOutElsewhere = () => "token" in sessionStorage && sessionStorage.getItem("given-after") !== lastSignOut();

export const currentToken = () => (isSignedOutElsewhere() ? null : sessionStorage.getItem("token"));

/** @param {string} token */
function store(token) {
  sessionStorage.setItem("given-after", lastSignOut());
  sessionStorage.setItem("token", token);
}

const offerToken = () => tabs.postMessage({ token: currentToken(), givenAfter: lastSignOut() });

/** @param {string} token */
export function keepToken(token) {
  store(token);
  offerToken();
}

/** Drafts stay, so that work outlasts a token that was withdrawn. */
export function dropToken() {
  sessionStorage.clear();
}

/** Ends the session in every tab, with its drafts and sample data. */
export function signOut() {
  localStorage.clear();
  localStorage.setItem("signed-out", String(Date.now()));
  followSignOut();
}

function followSignOut() {
  if (!isSignedOutElsewhere()) return;
  dropToken();
  startAfresh();
}

/** The page is emptied first, since a reload needs the API, which may be down. */
function startAfresh() {
  document.body.replaceChildren();
  location.reload();
}

/** Returns the token of a sign-in link, having taken it out of the address and of the tab's history. */
export function takeTokenFromLink() {
  const token = location.hash.startsWith("#token=") && new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", "#/");
  return token;
}

/** @param {() => void} onToken is called when another tab has supplied a token that this one lacked. */
export function shareWithOtherTabs(onToken) {
  if (isSignedOutElsewhere()) dropToken();
  addEventListener("storage", followSignOut);
  // Back can show a page just as it was left, whoever has signed out since.
  const signOutAtLoad = lastSignOut();
  addEventListener("pageshow", (event) => event.persisted && lastSignOut() !== signOutAtLoad && startAfresh());
  tabs.onmessage = ({ data }) => {
    if (data === "ask") offerToken();
    else if (data.token && data.givenAfter === lastSignOut() && !currentToken()) {
      store(data.token);
      onToken();
    }
  };
}

export const askOtherTabs = () => tabs.postMessage("ask");
