package executor_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheLockingRule(t *testing.T) {
	guarded := []string{"scheduler", "workerPool", "gate", "limiter", "route", "parking", "loans", "watches", "records", "durations", "semaphore", "subtasks"}
	leaves := []string{"worker", "intake", "Future", "observers", "errorLog"}
	names, err := filepath.Glob("*.go")
	must(t, err)
	files, seen := token.NewFileSet(), map[string]bool{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(files, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok {
				continue
			}
			var owner, self string
			if f.Recv != nil && len(f.Recv.List[0].Names) > 0 {
				owner, _, _ = strings.Cut(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"), "[")
				self, seen[owner] = f.Recv.List[0].Names[0].Name, true
			}
			holdsLeaf := false
			ast.Inspect(f, func(node ast.Node) bool {
				if set, ok := node.(*ast.AssignStmt); ok && strings.HasSuffix(types.ExprString(set.Lhs[0]), ".ring") {
					return false // an alarm rings on a goroutine of its own
				}
				switch s, ok := node.(*ast.SelectorExpr); {
				case !ok:
				case s.Sel.Name == "mu" && (types.ExprString(s.X) == "w" || slices.Contains(leaves, owner) && types.ExprString(s.X) == self):
					holdsLeaf = true
				case s.Sel.Name == "mu" && name != "fastpath.go" && f.Name.Name != "unlock":
					t.Errorf("%s: only fastpath.go and unlock may name the scheduler's mutex", files.Position(s.Pos()))
				case strings.HasPrefix(s.Sel.Name, "lock") && (holdsLeaf || slices.Contains(guarded, owner)):
					t.Errorf("%s: this method of %s takes the scheduler's lock while it holds one", files.Position(s.Pos()), owner)
				}
				return true
			})
		}
	}
	for _, owner := range slices.Concat(guarded, leaves) {
		equal(t, owner+" exists", seen[owner], true)
	}
}
