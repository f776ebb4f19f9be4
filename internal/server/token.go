package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A signature is valid for at least signatureLife and at most twice that. Its end is
// rounded, so that all servers name the same URL.
const signatureLife = time.Hour

// admits reports whether a request has the token, or a signature of its path.
func (s *Server) admits(r *http.Request) bool {
	if s.options.Token == "" {
		return true
	}
	given, isBearer := bearerToken(r)
	if !isBearer {
		_, given, _ = r.BasicAuth()
	}
	return sameSecret(given, s.options.Token) || s.isSigned(r, time.Now())
}

func bearerToken(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token, strings.EqualFold(scheme, "Bearer")
}

// sameSecret compares hashes, so that its time does not even tell a length.
func sameSecret(a, b string) bool {
	sumA, sumB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(sumA[:], sumB[:])
}

// signedQuery returns the query, with its "?", that admits a download of path without
// the token. The tools send their token for a registry's or a mirror's answers, but not
// to the URLs that those name.
func (s *Server) signedQuery(path string, now time.Time) string {
	if s.options.Token == "" {
		return ""
	}
	expires := strconv.FormatInt(now.Truncate(signatureLife).Add(2*signatureLife).Unix(), 10)
	return "?expires=" + expires + "&signature=" + s.signature(path, expires)
}

func (s *Server) isSigned(r *http.Request, now time.Time) bool {
	query := r.URL.Query()
	expires, err := strconv.ParseInt(query.Get("expires"), 10, 64)
	if err != nil || now.Unix() > expires {
		return false
	}
	return sameSecret(query.Get("signature"), s.signature(r.URL.Path, query.Get("expires")))
}

func (s *Server) signature(path, expires string) string {
	mac := hmac.New(sha256.New, []byte(s.options.Token))
	mac.Write([]byte("download " + expires + " " + path))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
