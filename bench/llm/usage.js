// Reads a reply's usage into $njs_tokens. Each request has its own copy of these variables.
const pieces = [];
let unfinished = '';

function plain(r, data, flags) {
    pieces.push(data);
    if (flags.last) {
        r.variables.njs_tokens = JSON.parse(pieces.join('')).usage.total_tokens;
    }
    r.sendBuffer(data, flags);
}

function stream(r, data, flags) {
    wholeEvents(data).forEach(event => readUsage(r, event));
    r.sendBuffer(data, flags);
}

function withholding(r, data, flags) {
    const kept = wholeEvents(data).filter(event => !readUsage(r, event));
    const text = kept.map(event => event + '\n\n').join('');
    r.sendBuffer(flags.last ? text + unfinished : text, flags);
}

function wholeEvents(data) {
    const events = (unfinished + data).split('\n\n');
    unfinished = events.pop();
    return events;
}

// Parsing every event would be slower, and njs frees nothing until the request ends.
function readUsage(r, event) {
    const usage = event.includes('"total_tokens"') && JSON.parse(event.slice('data:'.length)).usage;
    if (usage) {
        r.variables.njs_tokens = usage.total_tokens;
    }
    return Boolean(usage);
}

export default { plain, stream, withholding };
