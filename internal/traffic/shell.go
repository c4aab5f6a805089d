package traffic

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var (
	caret     = regexp.MustCompile(`\^\n\n|\^ *\n|\^(.)`)
	backslash = regexp.MustCompile(`\\(.)`)
	// Text copied from a page often has spaces after the backslash that continues a line.
	continued = regexp.MustCompile(`(?m)[ \t]\\[ \t]+$`)
)

// fromCmd rewrites what a browser copies for cmd.exe, which has a caret before every sign.
func fromCmd(text string) string {
	text = caret.ReplaceAllStringFunc(text, func(match string) string {
		if match == "^\n\n" {
			return "\n"
		}
		return strings.TrimSuffix(match[1:], "\n")
	})
	return strings.NewReplacer("$", `\$`, "`", "\\`").Replace(text)
}

// calls finds the calls of curl in shell text, and runs nothing. It reports the line at which it could read no further, or 0.
func calls(text string) (found []*syntax.CallExpr, faultLine int) {
	if strings.Contains(text, ` ^"`) || strings.Contains(text, " ^\n") {
		text = fromCmd(text)
	}
	next := 1
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(continued.ReplaceAllString(text, ` \`))) {
		if err != nil {
			return found, next
		}
		syntax.Walk(statement, func(n syntax.Node) bool {
			if call, ok := n.(*syntax.CallExpr); ok && len(call.Args) > 0 && strings.TrimSuffix(call.Args[0].Lit(), ".exe") == "curl" {
				found = append(found, call)
			}
			return true
		})
		next = int(statement.End().Line()) + 1
	}
	return found, 0
}

// arguments fills in $NAME from the environment.
func (c *collector) arguments(call *syntax.CallExpr) (args []string, err error) {
	for _, word := range call.Args {
		var arg strings.Builder
		for _, part := range word.Parts {
			text, err := c.literal(part)
			if err != nil {
				return nil, err
			}
			arg.WriteString(text)
		}
		args = append(args, arg.String())
	}
	return args, nil
}

func (c *collector) literal(part syntax.WordPart) (text string, err error) {
	if bare, ok := part.(*syntax.Lit); ok {
		return backslash.ReplaceAllString(bare.Value, "$1"), nil
	}
	syntax.Walk(part, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.ParamExp:
			// ${NAME} is three characters longer than its name, and any more would be an operation on it.
			if n.Param == nil || int(n.End().Offset()-n.Pos().Offset()) > len(n.Param.Value)+3 {
				err = errShellCode
			} else if value := os.Getenv(n.Param.Value); value == "" {
				err = fmt.Errorf("$%.40s is not set", n.Param.Value)
			} else {
				c.Secrets = append(c.Secrets, value)
			}
		default:
			err = errShellCode
		}
		return err == nil
	})
	if err != nil {
		return "", err
	}
	return expand.Literal(&expand.Config{Env: expand.FuncEnviron(os.Getenv)}, &syntax.Word{Parts: []syntax.WordPart{part}})
}

var errShellCode = errors.New("it has shell code, which is not run")
