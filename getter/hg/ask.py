"""Has hg ask the client of its command server before it requests any URL."""

import struct
from urllib import parse, request

from mercurial import commands, error, url


class Asker(request.BaseHandler):
    def __init__(self, ui, passwords):
        self.pipes = ui.fin

    # urllib calls this before it opens a URL of any scheme, also after a redirect.
    def default_open(self, req):
        # A proxy may have taken the place of req.host.
        target = request.Request(req.full_url)
        # Escaped, a host that parsers may disagree on is one that the client refuses.
        host = parse.quote(target.host or "", safe=":[]")
        path = target.selector.partition("?")[0]
        question = ("%s://%s%s" % (target.type, host, path)).encode()
        self.pipes.out.write(struct.pack(">cI", b"U", len(question)) + question)
        self.pipes.out.flush()
        if self.pipes.in_.read(1) != b"y":
            raise error.Abort(b"the policy forbids a request")


url.handlerfuncs.append(Asker)
# hg goes on without an extension that fails to load, but not with an unknown option.
commands.globalopts.append((b"", b"askfirst", None, b""))
