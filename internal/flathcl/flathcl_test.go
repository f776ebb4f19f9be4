package flathcl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/modfetch/modfetch/internal/fault"
)

// summary returns what text holds as "line:name=value" words.
func summary(text string) (string, error) {
	var words []string
	setting := func(s Setting) error {
		words = append(words, fmt.Sprintf("%d:%s=%s", s.Line, s.Name, s.Value+strings.Join(s.Items, "|")))
		return nil
	}
	err := Parse("f", []byte(text), Handler{setting, func(b Block) error {
		words = append(words, fmt.Sprintf("%d:%s/%s", b.Line, b.Type, b.Label))
		for _, s := range b.Settings {
			_ = setting(s)
		}
		return nil
	}})
	return strings.Join(words, " "), err
}

func TestParse(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a = \"é\"\r\n")
	for text, want := range map[string]string{
		"":                                       "",
		"a = 1\nb \"c\" {\n  d = \"e\"\n}\n":     "1:a=1 2:b/c 3:d=e",
		`b c { d = "" }`:                         "1:b/c 1:d=",
		`b "" {}`:                                "1:b/",
		"# x\n// y\na = 1 # z\r\nb = 2 // /*\n":  "3:a=1 4:b=2",
		"/* x\n=======\n*/ a = /* y */ 1\nb = 2": "3:a=1 4:b=2",
		"a = /*\n*/ 1\nb = 2":                    "1:a=1 3:b=2",
		`a = "x//*/y # z"`:                       "1:a=x//*/y # z",
		`a = "$${x} %%{y} 100% $5 \u00e9\\\""`:   `1:a=${x} %{y} 100% $5 é\"`,
		"a = \"e\u0301\"":                        "1:a=e\u0301",
		"a = true\nb c { d = false }":            "1:a=true 2:b/c 2:d=false",
		`b c { d = ["e", "]",] }`:                "1:b/c 1:d=e|]",
		"a = [ # x\r\n\"b\" /* , */\n,\n\n\"c\", // y\n]\nd = []": "1:a=b|c 7:d=",
		utf16: "1:a=é",
	} {
		if got, err := summary(text); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestErrorsNameTheCauseAndQuoteNothing(t *testing.T) {
	for text, want := range map[string]string{
		"\na = \"s3cret\n":                "f:2: the string has no closing quote",
		"a = s3cret":                      "f:1: expected a value in double quotes",
		"a = https://u:s3cret@host":       "f:1: expected a value in double quotes",
		"a = 's3cret'":                    "f:1: expected a value in double quotes",
		"a = “s3cret”":                    `f:1: the character '\u201c' cannot stand here`,
		"a\u00a0= \"s3cret\"":             `f:1: the character '\u00a0' cannot stand here`,
		"# a\rb = \"s3cret\"\r":           "f:1: a line ends in CR alone",
		"a = <<EOF\ns3cret\nEOF\n":        "f:1: expected a value in double quotes",
		`a = "${s3cret}"`:                 "f:1: the string holds an expression",
		`a = "%{ s3cret }"`:               "f:1: the string holds an expression",
		`a = "C:\s3cret"`:                 "f:1: the string has an invalid escape",
		"a = \"s3cret\xe9 \"":             "f:1: the string is not valid UTF-8",
		`a = "b" "s3cret"`:                "f:1: expected the end of the line",
		"b c {\na = \"s3cret\",\n}":       "f:2: expected the end of the line",
		"b c {\na: \"s3cret\"\n}":         "f:2: expected = after",
		"b c {\n\"s3cret\"\n}":            "f:2: expected a setting or }",
		"b c {\nb c {\n}":                 "f:2: expected = after",
		"\nb \"s3cret\" {\n":              "f:2: this block has no closing }",
		"b \"c\" \"s3cret\" {}":           "f:1: expected { after",
		"a = [s3cret]":                    "f:1: expected a value in double quotes, or ]",
		"a = [,]":                         "f:1: expected a value in double quotes, or ]",
		"a = [\"s3cret\"\n\"b\"]":         "f:2: expected a comma or ]",
		"a = [\"s3cret\"":                 "f:1: expected a comma or ]",
		"a = True":                        "f:1: expected a value in double quotes",
		"a = -1":                          "f:1: expected a value in double quotes",
		"b {}":                            "f:1: expected a block's name",
		"}":                               "f:1: expected the start of a block",
		"\n/* s3cret":                     "f:2: this comment has no closing */",
		"a = 1\n>>>>>>> s3cret\n":         "f:2: the file has an unresolved merge conflict",
		"a = " + strings.Repeat("[", 9e3): "f:1: expected a value in double quotes",
	} {
		_, err := summary(text)
		if !errors.Is(err, fault.ErrInvalid) || !strings.HasPrefix(err.Error(), want) || strings.Contains(fmt.Sprint(err, fault.Hints(err)), "s3cret") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for name, text := range map[string]string{
		"size":     strings.Repeat("\n", MaxSize+1),
		"line":     "#" + strings.Repeat("x", MaxLine),
		"items":    "a = [" + strings.Repeat(`"",`, maxItems+1) + "]",
		"settings": "b c {\n" + strings.Repeat("a = 1\n", maxSettings+1) + "}",
	} {
		if _, err := summary(text); !errors.Is(err, fault.ErrLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// HCL's own parser is the judge of what a quoted string means.
func TestQuotedTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("$%{}\"\\\nau~\u0301")))).Draw(t, "text")
		line := "a = " + Quote(text) + "\n"
		if got, err := summary(line); got != "1:a="+text || err != nil {
			t.Fatalf("%s: read back %q, %v", line, got, err)
		}
		file, problems := hclsyntax.ParseConfig([]byte(line), "f", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatalf("%s: %v", line, problems)
		}
		attributes, _ := file.Body.JustAttributes()
		value, problems := attributes["a"].Expr.Value(nil)
		if problems.HasErrors() || value.AsString() != norm.NFC.String(text) {
			t.Fatalf("%s: HCL reads %#v, %v", line, value, problems)
		}
	})
}

// Whatever both parsers accept, they read alike.
func FuzzAgainstHCL(f *testing.F) {
	f.Add("a = \"$${x}\\n\" # c\r\n/* d\n*/ b \"c\" {\n  e = \"%%{\\u00e9\" // f\n}\ng h { i = \"\" }\n")
	f.Add("a = true\nb = [ # c\n  \"d\",\n  \"e\\n\", /* f */\n]\ng h { i = [] }\nj = 12\n")
	f.Fuzz(func(t *testing.T, text string) {
		var ours, theirs []string
		note := func(s Setting) error {
			switch s.Type {
			case String:
				ours = append(ours, s.Name+"="+norm.NFC.String(s.Value))
			case Bool:
				ours = append(ours, s.Name+" is "+s.Value)
			case List:
				ours = append(ours, s.Name+norm.NFC.String(fmt.Sprint(len(s.Items), s.Items)))
			case Number:
			}
			return nil
		}
		err := Parse("f", []byte(text), Handler{note, func(b Block) error {
			ours = append(ours, b.Type+"/"+b.Label)
			for _, s := range b.Settings {
				_ = note(s)
			}
			return nil
		}})
		if err != nil {
			return
		}
		file, problems := hclsyntax.ParseConfig([]byte(text), "f", hcl.InitialPos)
		if problems.HasErrors() {
			return
		}
		_ = hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
			switch node := node.(type) {
			case *hclsyntax.Block:
				theirs = append(theirs, node.Type+"/"+strings.Join(node.Labels, "/"))
			case *hclsyntax.Attribute:
				switch value, _ := node.Expr.Value(nil); {
				case value.Type() == cty.String:
					theirs = append(theirs, node.Name+"="+value.AsString())
				case value.Type() == cty.Bool:
					theirs = append(theirs, fmt.Sprint(node.Name, " is ", value.True()))
				case value.Type().IsTupleType():
					var items []string
					for _, item := range value.AsValueSlice() {
						items = append(items, item.AsString())
					}
					theirs = append(theirs, node.Name+norm.NFC.String(fmt.Sprint(len(items), items)))
				}
			}
			return nil
		})
		slices.Sort(ours)
		if slices.Sort(theirs); !slices.Equal(ours, theirs) {
			t.Fatalf("%q: we read %q, and HCL %q", text, ours, theirs)
		}
	})
}
