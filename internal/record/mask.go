package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/study"
)

// Mask stands where a secret was.
const Mask = "***"

// Masked returns a copy of run that is fit to publish: secrets are masked,
// numbers that are not finite are 0, and nil lists are empty.
func Masked(run *Run) *Run { return newMasker().run(run) }

// MaskText masks the secrets that s shows by its own form, such as a URL's
// password, and those of this process's environment.
func MaskText(s string) string { return newMasker().text(s) }

// masker finds secrets by their surroundings, and remembers them, so that one
// given in a header is also masked where an app echoes it bare in its log.
type masker struct {
	known map[string]bool
	// names are the run's apps and vias, which stay readable even if a password equals one.
	names map[string]bool
	// done saves masking the same text at every save. It holds while known has settled entries.
	done    map[string]string
	settled int
}

func newMasker() *masker {
	m := &masker{known: map[string]bool{}, names: map[string]bool{}, done: map[string]string{}}
	for _, entry := range os.Environ() {
		// Apps inherit the environment, and may print it.
		name, value, _ := strings.Cut(entry, "=")
		if isSecret(name, value) && !strings.HasPrefix(value, "/") && !desktopVariable(name) {
			m.learn(value)
		}
		m.byForm(value)
	}
	return m
}

func desktopVariable(name string) bool {
	return strings.HasSuffix(name, "_SESSION") || strings.HasPrefix(name, "XDG_") || strings.HasPrefix(name, "DBUS_")
}

func (m *masker) run(run *Run) *Run {
	for _, g := range run.Groups {
		for _, c := range g.Contenders {
			m.names[c.App], m.names[c.Via] = true, true
		}
	}
	out := m.copy(reflect.ValueOf(run), "")
	if m.settled != len(m.known) {
		// A secret may have been echoed before the field that gave it away.
		clear(m.done)
		out = m.copy(reflect.ValueOf(run), "")
		m.settled = len(m.known)
	}
	return out.Interface().(*Run)
}

// keywordFields hold this program's own words, which scripts match on.
var keywordFields = []string{"Kind", "Status", "Outcome", "Code", "Metric", "Link", "PlanHash"}

// copy walks by reflection so that a field added later is masked without anyone remembering to.
func (m *masker) copy(v reflect.Value, field string) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	switch v.Kind() {
	case reflect.String:
		if slices.Contains(keywordFields, field) {
			return v
		}
		out.SetString(m.cached(v.String()))
	case reflect.Float32, reflect.Float64:
		if f := v.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return v
		}
	case reflect.Pointer:
		if !v.IsNil() && (!v.Elem().CanFloat() || m.copy(v.Elem(), field).Equal(v.Elem())) {
			out.Set(reflect.New(v.Type().Elem()))
			out.Elem().Set(m.copy(v.Elem(), field))
		}
	case reflect.Struct:
		out.Set(v)
		for i := range v.NumField() {
			if out.Field(i).CanSet() {
				out.Field(i).Set(m.copy(v.Field(i), v.Type().Field(i).Name))
			}
		}
		if knob, ok := out.Addr().Interface().(*study.Knob); ok {
			for i, value := range knob.Values {
				knob.Values[i] = m.named(knob.Name, value)
			}
		}
	case reflect.Slice:
		return m.copySlice(v, field)
	case reflect.Map:
		return m.copyMap(v, field)
	default:
		return v
	}
	return out
}

// maxSavedBody keeps an upload from swelling run.json, and from slowing every save.
const maxSavedBody = 64 << 10

func (m *masker) copySlice(v reflect.Value, field string) reflect.Value {
	switch list := v.Interface().(type) {
	case []byte:
		if len(list) > maxSavedBody {
			return reflect.ValueOf(fmt.Appendf(nil, "not saved: %d bytes, sha256 %x", len(list), sha256.Sum256(list)))
		}
		return reflect.ValueOf([]byte(m.cached(string(list))))
	case []string:
		if field == "Command" {
			return reflect.ValueOf(m.command(list))
		}
		if field == "Secrets" {
			for _, secret := range list {
				m.learn(secret)
			}
		}
		if field == "Headers" {
			headers := make([]string, len(list))
			for i, line := range list {
				headers[i] = m.pair(line, ":")
			}
			return reflect.ValueOf(headers)
		}
	}
	out := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
	for i := range v.Len() {
		out.Index(i).Set(m.copy(v.Index(i), field))
	}
	return out
}

func (m *masker) copyMap(v reflect.Value, field string) reflect.Value {
	out := reflect.MakeMapWithSize(v.Type(), v.Len())
	for key, value := range v.Seq2() {
		if text, ok := value.Interface().(string); ok && key.Kind() == reflect.String && field != "Configs" && field != "Versions" {
			out.SetMapIndex(key, reflect.ValueOf(m.named(key.String(), text)))
		} else {
			out.SetMapIndex(key, m.copy(value, ""))
		}
	}
	return out
}

// command masks arguments, where a value's meaning comes from the one before it.
func (m *masker) command(args []string) []string {
	out := make([]string, len(args))
	previous := ""
	for i, arg := range args {
		flag, value := previous, arg
		if name, rest, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "--") {
			flag, value = name, rest
		} else if len(arg) > 2 && strings.HasPrefix(arg, "-H") {
			flag, value = "-H", arg[2:]
		}
		out[i] = strings.TrimSuffix(arg, value)
		switch {
		case flag == "-H" || flag == "--header":
			out[i] += m.pair(value, ":")
		case flag == "--param" || flag == "--env" || flag == "--knob":
			out[i] += m.pair(value, "=")
		case strings.HasPrefix(flag, "-") && !strings.HasPrefix(value, "-"):
			out[i] += m.named(flag, value)
		default:
			out[i] += m.text(value)
		}
		if previous = ""; value == arg && !strings.Contains(arg, " ") {
			previous = arg
		}
	}
	return out
}

// pair masks a whole "Name: value" or "NAME=value".
func (m *masker) pair(line, separator string) string {
	name, rest, ok := strings.Cut(line, separator)
	if !ok {
		return m.text(line)
	}
	value := strings.TrimLeft(rest, " \t")
	return name + separator + strings.TrimSuffix(rest, value) + m.named(name, value)
}

func (m *masker) named(name, value string) string {
	if isSecret(name, value) {
		return m.hide(value)
	}
	return m.cached(value)
}

// hide masks a secret. It keeps an Authorization scheme, which a reader needs to repeat the run.
func (m *masker) hide(value string) string {
	scheme := authScheme.FindString(value)
	value = value[len(scheme):]
	if placeholder.MatchString(value) {
		return scheme + value
	}
	m.learn(value)
	if login, err := base64.StdEncoding.DecodeString(value); err == nil && strings.EqualFold(scheme, "basic ") {
		_, password, _ := strings.Cut(string(login), ":")
		m.learn(password)
	}
	for part := range strings.SplitSeq(value, ";") {
		if _, cookie, ok := strings.Cut(part, "="); ok && len(cookie) >= 8 {
			m.learn(strings.TrimSpace(cookie))
		}
	}
	return scheme + Mask
}

// everydayWords are common as development passwords, and far more common as plain words.
var everydayWords = wordSet("127.0.0.1 password secret postgres mariadb localhost default example servebench server request " +
	"enabled disabled required optional include direct database testing production development")

// learn keeps a secret to look for elsewhere, unless it would be found in innocent text.
func (m *masker) learn(secret string) {
	if len(secret) < 6 || strings.Contains(secret, Mask) || everydayWords[strings.ToLower(secret)] {
		return
	}
	m.known[secret] = true
	m.known[url.QueryEscape(secret)] = true
	quoted := strconv.Quote(secret)
	m.known[quoted[1:len(quoted)-1]] = true
	if plain, err := url.PathUnescape(secret); err == nil && len(plain) >= 6 {
		m.known[plain] = true
	}
}

func (m *masker) cached(s string) string {
	masked, ok := m.done[s]
	if !ok {
		masked = m.text(s)
		m.done[s] = masked
	}
	return masked
}

func (m *masker) text(s string) string {
	// Known secrets go first, while they are whole, and again for those just learnt.
	return m.byValue(m.byForm(m.byValue(s)))
}

func (m *masker) byValue(s string) string {
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, secret := range slices.SortedFunc(maps.Keys(m.known), longestFirst) {
		if !m.names[secret] && strings.Contains(s, secret) {
			s = replaceSecret(s, secret)
		}
	}
	return s
}

// replaceSecret leaves a short secret alone where it is only a part of a longer word.
func replaceSecret(s, secret string) string {
	if len(secret) >= 12 {
		return strings.ReplaceAll(s, secret, Mask)
	}
	var out strings.Builder
	for from := 0; ; {
		i := strings.Index(s[from:], secret)
		if i < 0 {
			return out.String() + s[from:]
		}
		start, end := from+i, from+i+len(secret)
		if start > 0 && alphanumeric(s[start-1]) || end < len(s) && alphanumeric(s[end]) {
			out.WriteString(s[from:end])
		} else {
			out.WriteString(s[from:start] + Mask)
		}
		from = end
	}
}

func alphanumeric(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }
