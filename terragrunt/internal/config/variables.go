package config

import (
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/modfetch/modfetch/internal/initargs"
)

// Variable returns the text that init would find in TF_VAR_name. That comes from the
// env_vars of extra_arguments, or else the environment, or else the unit's inputs.
// Nothing is evaluated that only other variables need.
func (u *Unit) Variable(name string) (text string, found bool, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	extras, err := u.initExtras()
	if err != nil {
		return "", false, err
	}
	for _, extra := range slices.Backward(extras) {
		if value := extra.get("env_vars", "TF_VAR_"+name); value.exists() {
			text, err := value.text(extra.at)
			return text, true, err
		}
	}
	if text, found := os.LookupEnv("TF_VAR_" + name); found {
		return text, true, nil
	}
	input := inputs(u.layers, []string{name})
	if !input.isSet() {
		return "", false, nil
	}
	value, err := input.as(cty.DynamicPseudoType, u.scope.file.at)
	if err != nil {
		return "", true, err
	}
	if value.Type() == cty.String {
		return value.AsString(), true, nil
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	// The tools read the text as an expression, in which this would start a template.
	return strings.ReplaceAll(strings.ReplaceAll(string(encoded), "$${", "${"), "${", "$${"), true, err
}

// VariableFlags returns the -var and -var-file flags that extra_arguments give init,
// in order. A relative file is taken from the working directory.
func (u *Unit) VariableFlags() ([]initargs.Flag, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	extras, err := u.initExtras()
	if err != nil {
		return nil, err
	}
	var flags []initargs.Flag
	for _, extra := range extras {
		words, err := extra.words()
		if err != nil {
			return nil, err
		}
		flags = append(flags, initargs.In(words, "var", "var-file")...)
		for _, list := range []string{"required_var_files", "optional_var_files"} {
			files, err := extra.get(list).texts(extra.at)
			if err != nil {
				return nil, err
			}
			for _, file := range files {
				if list == "required_var_files" || extra.reader.exists(absolute(u.Dir, file)) {
					flags = append(flags, initargs.Flag{Name: "var-file", Value: file})
				}
			}
		}
	}
	return flags, nil
}

// A placedBlock is a block, with the scope of the file that holds it.
type placedBlock struct {
	*scope
	*block
}

// initExtras returns the extra_arguments blocks for init. A child's block takes the
// place of the parent's that has the same label.
func (u *Unit) initExtras() ([]placedBlock, error) {
	var merged, forInit []placedBlock
	for _, layer := range slices.Backward(u.layers) {
		for _, b := range layer.file.find("terraform", "").all("extra_arguments") {
			if i := slices.IndexFunc(merged, func(earlier placedBlock) bool { return earlier.label == b.label }); i >= 0 {
				merged[i] = placedBlock{layer.scope, b}
			} else {
				merged = append(merged, placedBlock{layer.scope, b})
			}
		}
	}
	for _, extra := range merged {
		commands, err := extra.get("commands").texts(extra.at)
		if err != nil {
			return nil, err
		}
		if slices.Contains(commands, "init") {
			forInit = append(forInit, extra)
		}
	}
	return forInit, nil
}

// get returns what is at path in the block's attributes.
func (b placedBlock) get(path ...string) result { return b.scope.attributes(b.block, path) }

// words returns the arguments. One that is unknown does no harm if it starts as another flag.
func (b placedBlock) words() ([]string, error) {
	arguments := b.get("arguments")
	if !arguments.exists() || arguments.value.ContainsMarked() || !isList(arguments.value) {
		return arguments.texts(b.at)
	}
	var words []string
	for _, argument := range arguments.value.AsValueSlice() {
		if argument.IsKnown() {
			word, err := known(argument).text(b.at)
			if err != nil {
				return nil, err
			}
			words = append(words, word)
			continue
		}
		if argument.Type() != cty.String {
			return nil, arguments.err
		}
		flag, _, hasValue := strings.Cut(argument.Range().StringPrefix(), "=")
		if !hasValue || !strings.HasPrefix(flag, "-") || strings.HasPrefix(strings.TrimLeft(flag, "-"), "var") {
			return nil, arguments.err
		}
	}
	return words, nil
}
