package config

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/tfconfig"
)

func sourceOverride() string { return firstVariable("TG_SOURCE", "TERRAGRUNT_SOURCE") }

// mapSource applies TG_SOURCE_MAP, which ignores the query of a source and drops it.
func mapSource(source string) (string, error) {
	pkg, _ := address.SplitSubdir(source)
	pkg, _, _ = strings.Cut(pkg, "?")
	if parsed, err := url.Parse(pkg); err == nil {
		pkg = parsed.String()
	}
	replacement, found := pairs(firstVariable("TG_SOURCE_MAP", "TERRAGRUNT_SOURCE_MAP"))[pkg]
	if !found || pkg == "" {
		return source, nil
	}
	return moveSource(source, replacement)
}

// moveSource returns the module of source in the package at another address. A
// source without a subdirectory is looked for under the name of its repository.
func moveSource(source, to string) (string, error) {
	pkg, subdir := address.SplitSubdir(source)
	if subdir == "" {
		pkg, _, _ = strings.Cut(pkg, "?")
		name := regexp.MustCompile(`.+/(.+?)(\.|$)`).FindStringSubmatch(pkg)
		if name == nil {
			return "", fault.Errorf(fault.ErrInvalid, "the source has no directory to look for under TG_SOURCE or TG_SOURCE_MAP")
		}
		subdir = name[1]
	}
	query := ""
	if strings.Contains(to, "?ref=") {
		to, query, _ = strings.Cut(to, "?")
		query = "?" + query
	}
	return strings.TrimRight(to, `/\`) + "//" + strings.TrimLeft(subdir, `/\`) + query, nil
}

// withGCSPrefix sends the plain address of an object in GCS to that getter, as Terragrunt does.
func withGCSPrefix(source string) string {
	if strings.HasPrefix(source, "https://www.googleapis.com/storage/") || strings.HasPrefix(source, "http://www.googleapis.com/storage/") {
		return "gcs::" + source
	}
	return source
}

// RewriteSource changes terraform.source in the text of a unit, if the unit says with
// update_source_with_cas that this is a path from where the unit was defined. It leaves
// a text that it cannot read as it is.
func RewriteSource(text []byte, rewrite func(path string) (string, error)) ([]byte, error) {
	const option = "update_source_with_cas"
	if !bytes.Contains(text, []byte(option)) {
		return text, nil
	}
	var top block
	if body, err := tfconfig.ParseWhole(UnitFile, text); err == nil {
		top.readNative(body.(*hclsyntax.Body))
	}
	settings := top.find("terraform", "")
	if settings.expr(option) == nil || settings.expr("source") == nil {
		return text, nil
	}
	if isOn, _ := settings.expr(option).Value(nil); !isOn.RawEquals(cty.True) {
		return text, nil
	}
	at := settings.expr("source").Range()
	path, diags := settings.expr("source").Value(nil)
	if diags.HasErrors() || path.Type() != cty.String {
		return nil, tfconfig.Errorf(at, "with %s, the source must be plain text", option)
	}
	source, err := rewrite(path.AsString())
	if err != nil {
		return nil, errorAt(at, err)
	}
	return slices.Concat(text[:at.Start.Byte], hclwrite.TokensForValue(cty.StringVal(source)).Bytes(), text[at.End.Byte:]), nil
}
