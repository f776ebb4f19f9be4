package eval

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"hash"
	"io"
	"net/url"
	"time"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

// digest returns a function that hashes data, and gives the result as text.
func digest(newHash func() hash.Hash, toText func([]byte) string) func([]byte) string {
	return func(data []byte) string {
		sum := newHash()
		sum.Write(data)
		return toText(sum.Sum(nil))
	}
}

// encoded returns a function that gives its argument, encoded with encode.
func encoded(encode func([]byte) string) function.Function {
	return textFunction(func(text string) string { return encode([]byte(text)) })
}

func base64Decode(args []cty.Value) (cty.Value, error) {
	data, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	return textValue(data)
}

func base64Gzip(data []byte) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	// Writing to memory cannot fail. The tools flush too, which shows in the result.
	_, _ = writer.Write(data)
	_ = writer.Flush()
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func base64Gunzip(args []cty.Value) (cty.Value, error) {
	packed, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return cty.NilVal, err
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxValue+1))
	if len(data) > maxValue {
		return cty.NilVal, refusal{errors.New("the result is too large")}
	}
	return cty.StringVal(string(data)), err
}

func urlDecode(args []cty.Value) (cty.Value, error) {
	text, err := url.QueryUnescape(args[0].AsString())
	return cty.StringVal(text), err
}

func findEncoding(name cty.Value) (encoding.Encoding, error) {
	found, err := ianaindex.IANA.Encoding(name.AsString())
	if err != nil || found == nil {
		return nil, errors.New("there is no such character encoding")
	}
	return found, nil
}

func textEncodeBase64(args []cty.Value) (cty.Value, error) {
	charset, err := findEncoding(args[1])
	if err != nil {
		return cty.NilVal, err
	}
	data, err := charset.NewEncoder().Bytes([]byte(args[0].AsString()))
	return cty.StringVal(base64.StdEncoding.EncodeToString(data)), err
}

func textDecodeBase64(args []cty.Value) (cty.Value, error) {
	charset, err := findEncoding(args[1])
	if err != nil {
		return cty.NilVal, err
	}
	data, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	text, err := charset.NewDecoder().Bytes(data)
	// A decoder marks what it cannot read with the replacement character.
	if err != nil || bytes.ContainsRune(text, '\ufffd') {
		return cty.NilVal, errors.New("the data is not in that character encoding")
	}
	return cty.StringVal(string(text)), nil
}

func uuidV5(args []cty.Value) (cty.Value, error) {
	named := map[string]uuid.UUID{"dns": uuid.NameSpaceDNS, "url": uuid.NameSpaceURL, "oid": uuid.NameSpaceOID, "x500": uuid.NameSpaceX500}
	namespace, isNamed := named[args[0].AsString()]
	if !isNamed {
		var err error
		if namespace, err = uuid.Parse(args[0].AsString()); err != nil {
			return cty.NilVal, errors.New("the namespace must be dns, url, oid, x500 or a UUID")
		}
	}
	return cty.StringVal(uuid.NewSHA1(namespace, []byte(args[1].AsString())).String()), nil
}

func timestamp([]cty.Value) (cty.Value, error) {
	return cty.StringVal(time.Now().UTC().Format(time.RFC3339)), nil
}

func timeCompare(args []cty.Value) (cty.Value, error) {
	first, firstErr := time.Parse(time.RFC3339, args[0].AsString())
	second, secondErr := time.Parse(time.RFC3339, args[1].AsString())
	return cty.NumberIntVal(int64(first.Compare(second))), errors.Join(firstErr, secondErr)
}
