package compat

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

const module = "github.com/servebench/servebench/"

func TestExportedGoAPIStays(t *testing.T) {
	var offered []string
	for _, pkg := range compiled(t, module+"apps", module+"fcgi", module+"load", module+"serve") {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				offered = append(offered, declaration(pkg.Name()+"."+name, pkg.Scope().Lookup(name))...)
			}
		}
	}
	keepsList(t, "testdata/api.txt", offered)
}

// compiled reads the types of packages from the compiler's export data.
func compiled(t *testing.T, paths ...string) (packages []*types.Package) {
	t.Helper()
	list := exec.Command("go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, path := range paths {
		pkg, err := reader.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, pkg)
	}
	return packages
}

// declaration has one line for each thing about a name that a program can depend on.
func declaration(name string, object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{name + " var " + spell(object.Type())}
	case *types.Func:
		return []string{name + " " + spell(object.Type())}
	}
	return append(structure(name, object.Type()), methods(name, object.Type())...)
}

// structure keeps an interface on one line, since a new method breaks those who implement it.
func structure(name string, t types.Type) []string {
	fields, ok := t.Underlying().(*types.Struct)
	if !ok {
		return []string{name + " type " + spell(t.Underlying())}
	}
	lines := []string{name + " type struct"}
	if types.Comparable(t) {
		lines = append(lines, name+" comparable")
	}
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if !field.Exported() {
			continue
		}
		lines = append(lines, name+"."+field.Name()+" field "+spell(field.Type()))
		if key, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ","); key != "" {
			lines = append(lines, name+"."+field.Name()+" json "+key)
		}
	}
	return lines
}

// methods lists a value's methods for the pointer too, so that a receiver may change from pointer to value.
func methods(name string, t types.Type) (lines []string) {
	for receiver, t := range map[string]types.Type{"value": t, "pointer": types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s %s method %s", name, method.Obj().Name(), receiver, spell(method.Type())))
			}
		}
	}
	return lines
}

// spell writes a type without the names of its parameters, which no caller sees.
func spell(t types.Type) string {
	return types.TypeString(unnamed(t), func(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module) })
}

func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	bare := func(tuple *types.Tuple) *types.Tuple {
		var params []*types.Var
		for param := range tuple.Variables() {
			params = append(params, types.NewParam(token.NoPos, nil, "", unnamed(param.Type())))
		}
		return types.NewTuple(params...)
	}
	return types.NewSignatureType(nil, nil, nil, bare(signature.Params()), bare(signature.Results()), signature.Variadic())
}
