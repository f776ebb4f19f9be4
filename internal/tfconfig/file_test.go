package tfconfig

import (
	"errors"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/fault"
)

func TestMostTextNeedsNoParsing(t *testing.T) {
	for _, text := range []string{
		`output "id" { value = module.vpc.id }`,
		`description = "The name of this module."`,
		`description = "Whether the module should create it"`,
		`content = file("${path.module}/a")`,
		"# Controls the module and its submodule \"x\"\n",
	} {
		if mayHoldCall([]byte(text)) {
			t.Errorf("%s would be parsed", text)
		}
	}
}

// The scan may err only towards parsing.
func FuzzMayHoldCall(f *testing.F) {
	for _, seed := range []string{
		`module "a" {}`, "\tmodule a{\n}", `module"a"{}`, `/**/module/**/a/**/{}`, "a = 1\r\nmodule é-1 {\r\n}", "module a b {}", "module\ra {}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		body, err := parse("f.tf", text, false)
		if err != nil {
			return
		}
		if found, _ := blocks(body, "module", "name"); len(found) > 0 && !mayHoldCall(text) {
			t.Errorf("the call in %q would be missed", text)
		}
	})
}

func TestOnlyAnExpressionThatIsUsedHasALimitedLength(t *testing.T) {
	evaluate := func(name, text string) error {
		body, err := parse(name, []byte(text), isJSON(name))
		if err != nil {
			t.Fatalf("%.200v", err)
		}
		_, diags := attributes(body)["a"].Expr.Value(nil)
		return FromDiagnostics(diags)
	}
	if err := evaluate("f.tf", "\na = ["+strings.Repeat("1,", maxTokens/2)+"]"); !errors.Is(err, fault.ErrLimit) || !strings.HasPrefix(err.Error(), "f.tf:2:") {
		t.Errorf("got %.200v", err)
	}
	words := strings.Repeat("a,", maxTokens/2)
	if err := evaluate("f.tf.json", `{"a": "${[`+words+`]}"}`); !errors.Is(err, fault.ErrLimit) {
		t.Errorf("one long template: got %.200v", err)
	}
	if err := evaluate("f.tf", "a = "+strings.Repeat("!", 2*largeFile)+"true"); !errors.Is(err, fault.ErrLimit) {
		t.Errorf("deep operators: got %.200v", err)
	}
}

// Looking for the end of each would read the text once for every word in it.
func TestAnEndlessLabelIsLeftToTheParser(t *testing.T) {
	if !mayHoldCall([]byte("# " + strings.Repeat("1module", 100))) {
		t.Error("the scan went on")
	}
}

func TestNestingIsLimited(t *testing.T) {
	const n = 2 * maxNesting
	for name, text := range map[string]string{
		"brackets":      strings.Repeat("[", n),
		"sums":          strings.Repeat("1+", n) + "1",
		"comparisons":   strings.Repeat("a==", n) + "a",
		"splats":        "a" + strings.Repeat("[*].a", n),
		"negation":      strings.Repeat("!", n) + "true",
		"over lines":    "(" + strings.Repeat("-\n", n) + "1)",
		"conditionals":  strings.Repeat("a ? b : ", n) + "c",
		"templates":     strings.Repeat(`"${`, n),
		"directives":    `"` + strings.Repeat(`%{ if a }`, n),
		"for in braces": "{for a in b : a => " + strings.Repeat("-\n", n) + "1}",
	} {
		if _, err := parse("f.tf", []byte("a = "+text), false); !errors.Is(err, fault.ErrLimit) {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
	if _, err := parse("f.tf.json", []byte(strings.Repeat(`{"a":`, n)), true); !errors.Is(err, fault.ErrLimit) {
		t.Errorf("JSON: got %.200v", err)
	}
	flat := strings.Repeat("b {\n a = !x ? [-1, y[*].z] : { c = \"%{ if d }e%{ endif }\" } # f\n g = -1\n}\n", maxNesting+1)
	if _, err := parse("f.tf", []byte(flat), false); err != nil {
		t.Errorf("a long, flat file: %v", err)
	}
}
