package http

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"

	"golang.org/x/net/html"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/checksum"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/source"
)

const (
	locationHeader = "X-Terraform-Get"
	// maxPage is how much of a page is searched for the meta tag.
	maxPage = 1 << 20
)

// locate asks the server which source its address stands for.
func (t *transfer) locate(ctx context.Context) (source.Source, error) {
	if err := t.spec.CheckDir(); err != nil {
		return source.Source{}, err
	}
	u := *t.url
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&terraform-get=1", "&")
	resp, err := t.get(ctx, &u, nil)
	if err != nil {
		return source.Source{}, err
	}
	defer resp.Body.Close()
	if err := httpx.CheckLogin(resp); err != nil {
		return source.Source{}, err
	}
	address := resp.Header.Get(locationHeader)
	if address == "" {
		page, _, err := decode(resp, resp.Body, -1, false)
		if err == nil {
			address, err = findMeta(io.LimitReader(page, maxPage))
		}
		if err != nil {
			return source.Source{}, err
		}
	}
	if address == "" {
		return source.Source{}, getter.WithHint(
			fault.MaybeHidden(getter.Errorf(getter.ErrNotFound, `the server named no source: its answer has no %s header and no <meta name="terraform-get">`, locationHeader)),
			"if the address is an archive, name its format, as in archive=zip; if it leads to a sign-in page, give credentials that have access")
	}
	return t.parseLocation(address, resp.Request.URL)
}

// parseLocation reads the address that was given in the answer from base.
func (t *transfer) parseLocation(address string, base *url.URL) (source.Source, error) {
	if strings.HasPrefix(address, "/") || strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../") {
		u, err := base.Parse(address)
		if err != nil {
			return source.Source{}, getter.Errorf(getter.ErrInvalid, "the server named a relative address that is not valid")
		}
		if u.User == nil && httpx.SameOrigin(u, t.url) {
			u.User = t.url.User
		}
		address = "http::" + u.String()
	}
	// No error quotes the address or any part of it, since it may be a credential.
	next, err := source.Parse(address)
	if err != nil {
		return source.Source{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "the source that the server named is not a valid address"),
			"it is not shown, since it may hold a secret; ask the server's operator to check its "+locationHeader)
	}
	if next.IsLocal() || checksum.NamesLocalList(next) {
		return source.Source{}, getter.WithHint(getter.Errorf(getter.ErrInvalid, "the server named a source that leads to a local path"),
			"a server may name only remote sources; if you do want that path, give it as the source")
	}
	if next.IsTerragrunt() {
		// Terragrunt's token goes to any host, so only the user may choose that host.
		// The normal form names the same module without asking for the token.
		return source.Parse(next.String())
	}
	return next, nil
}

// findMeta returns the content of the first terraform-get tag in a page's head.
// The body does not count, since it may show what other people wrote.
func findMeta(page io.Reader) (string, error) {
	tokens := html.NewTokenizer(page)
	for {
		kind := tokens.Next()
		if kind == html.ErrorToken {
			if errors.Is(tokens.Err(), io.EOF) {
				return "", nil
			}
			return "", tokens.Err()
		}
		token, opens := tokens.Token(), kind == html.StartTagToken || kind == html.SelfClosingTagToken
		if opens && token.Data == "body" || kind == html.EndTagToken && token.Data == "head" {
			return "", nil
		}
		if opens && token.Data == "meta" && strings.EqualFold(attribute(token, "name"), "terraform-get") {
			if content := attribute(token, "content"); content != "" {
				return content, nil
			}
		}
	}
}

func attribute(token html.Token, name string) string {
	for _, attr := range token.Attr {
		if attr.Key == name {
			return strings.TrimSpace(attr.Val)
		}
	}
	return ""
}
