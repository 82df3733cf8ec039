// A service worker that keeps the page's own files, so that it opens with no connection. It keeps no data.

const CACHE = "edgespec $VERSION";
const FILES = ["$FILES"];
const PATIENCE_SECONDS = 4;

addEventListener("install", (event) => {
  const requests = FILES.map((file) => new Request(file, { cache: file === "./" ? "no-cache" : "default" }));
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(requests)).then(() => skipWaiting()));
});

addEventListener("activate", (event) => {
  const isOlder = (name) => name.startsWith("edgespec ") && name !== CACHE;
  const clear = (names) => Promise.all(names.filter(isOlder).map((name) => caches.delete(name)));
  event.waitUntil(caches.keys().then(clear).then(() => clients.claim()));
});

/** The server is asked first, as it may have a newer page or be another program by now. */
async function page(request, kept) {
  const late = new Promise((resolve) => setTimeout(resolve, 1000 * PATIENCE_SECONDS));
  const asked = fetch(request);
  const answer = await Promise.race([asked.catch(() => null), late]);
  return answer && answer.status < 500 ? answer : ((await kept) ?? asked);
}

addEventListener("fetch", (event) => {
  const { request } = event;
  const file = FILES.find((one) => new URL(one, location).pathname === new URL(request.url).pathname);
  if (!file || request.method !== "GET") return;
  const kept = caches.match(file, { cacheName: CACHE });
  event.respondWith(file === "./" ? page(request, kept) : kept.then((found) => found ?? fetch(request)));
});
