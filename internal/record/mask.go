package record

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/study"
)

// Mask stands where a secret was.
const Mask = "***"

// MaskRules goes up when a release masks other values than the one before.
const MaskRules = 1

// Masked returns a copy of run that is fit to publish: secrets are masked,
// numbers that are not finite are 0, and nil lists are empty.
func Masked(run *Run) *Run {
	if run.masked {
		// The reader's environment has nothing to do with it.
		return blankMasker().run(run)
	}
	return newMasker().run(run)
}

// MaskText masks the secrets that s shows by its own form, such as a URL's
// password, and those of this process's environment.
func MaskText(s string) string { return newMasker().text(s) }

// Secrets are those of a group, which its apps may echo.
type Secrets struct{ masker *masker }

// SecretsOf finds them in the group's plan, and in this process's environment.
func SecretsOf(g study.Group, more []string) Secrets {
	m := newMasker()
	m.run(&Run{Study: &study.Study{Groups: []study.Group{g}, Secrets: more}})
	return Secrets{m}
}

// Mask masks what an app said. Call it before the text is cut.
func (s Secrets) Mask(text string) string { return s.masker.text(text) }

// masker finds secrets by their surroundings, and remembers them, so that one
// given in a header is also masked where an app echoes it bare in its log.
type masker struct {
	known map[string]bool
	// byEnding has the known secrets by their last bytes. byPiece has, for each few bytes of a key, the key from there on.
	byEnding, byPiece map[string][]string
	// swept has the values that the study sweeps or tunes.
	swept map[string]sweptValue
	// again says that the run has been masked before.
	again bool
	// names are the run's apps and vias, which stay readable even if a password equals one.
	names map[string]bool
	// done saves masking the same text at every save. It holds while known has settled entries.
	done    map[string]string
	settled int
	// scanned has the workloads whose secrets are known.
	scanned map[any]bool
}

type sweptValue struct {
	name string
	// number counts from 1 among the values of that name.
	number int
}

func blankMasker() *masker {
	return &masker{known: map[string]bool{}, byEnding: map[string][]string{}, byPiece: map[string][]string{},
		swept: map[string]sweptValue{}, names: map[string]bool{}, done: map[string]string{}, scanned: map[any]bool{}}
}

// newMasker knows the secrets of this process's environment.
func newMasker() *masker {
	m := blankMasker()
	for _, entry := range os.Environ() {
		// Apps inherit the environment, and may print it.
		name, value, _ := strings.Cut(entry, "=")
		if m.isSecret(name, value) && !strings.HasPrefix(value, "/") && !desktopVariable(name) {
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
	m.again = run.masked
	Secrets{m}.Learn(run.Secrets)
	if run.Study != nil {
		m.study(run.Study)
	}
	out := m.copy(reflect.ValueOf(run), "")
	if m.settled != len(m.known) {
		// A secret may have been echoed before the field that gave it away.
		clear(m.done)
		out = m.copy(reflect.ValueOf(run), "")
		m.settled = len(m.known)
	}
	masked := out.Interface().(*Run)
	masked.masked = true
	return masked
}

// study learns a plan's secrets, and then which values tell its groups and trials apart.
func (m *masker) study(s *study.Study) {
	for _, secret := range s.Secrets {
		m.learn(secret)
		m.byForm(secret)
	}
	values := map[string][]string{}
	for _, knob := range s.Knobs {
		values[knob.Name] = slices.Clone(knob.Values)
	}
	for _, g := range s.Groups {
		for _, c := range g.Contenders {
			m.names[c.App.Name], m.names[c.Via.Name] = true, true
		}
		for name, value := range g.Vars {
			if !slices.Contains(values[name], value) {
				values[name] = append(values[name], value)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		m.sweep(name, slices.DeleteFunc(values[name], func(value string) bool { return len(value) < shortestSecret && slices.Contains(s.Secrets, value) }))
	}
}

func (m *masker) sweep(name string, values []string) {
	if len(values) < 2 {
		return
	}
	for i, value := range values {
		m.swept[value] = sweptValue{name, i + 1}
		m.swept[authScheme.ReplaceAllString(value, "")] = m.swept[value]
	}
}

// isSecret judges a variable, flag or field by its name and its value.
func (m *masker) isSecret(name, value string) bool {
	says := suspect(name, value)
	if swept, ok := m.swept[value]; ok && (says < password || swept.name == name) {
		return says > innocent && (authScheme.MatchString(value) || slices.ContainsFunc(strings.Fields(value), func(word string) bool { return !isPlain(word) }))
	}
	return says == password || says == named && headerName.MatchString(name) || says > innocent && !isSetting(value)
}

// longestLogLine is what a contender's record keeps of one. It is cut here, after it has been masked.
const longestLogLine = 400

// keywordFields hold this program's own words, which scripts match on.
var keywordFields = []string{"Kind", "Status", "Outcome", "Code", "Metric", "Link", "PlanHash", "Digest"}

// copy walks by reflection so that a field added later is masked without anyone remembering to.
func (m *masker) copy(v reflect.Value, field string) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	switch v.Kind() {
	case reflect.String:
		if slices.Contains(keywordFields, field) {
			return v
		}
		text := m.cached(v.String())
		if field == "Log" && len(text) > longestLogLine+len("...") {
			text = strings.ToValidUTF8(text[:longestLogLine], "") + "..."
		}
		out.SetString(text)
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
		switch file := v.Interface().(type) {
		case StudyFile:
			return reflect.ValueOf(m.studyFile(file))
		case study.Traffic:
			m.traffic(file)
		case study.Source: // it is saved as the run's StudyFile
			return out
		}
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

var savedDigest = regexp.MustCompile(`^not saved: \d+ bytes, sha256 [0-9a-f]{64}$`)

func digestOf(body []byte) string {
	return fmt.Sprintf("not saved: %d bytes, sha256 %x", len(body), sha256.Sum256(body))
}

// body is a request's body whole, or its digest. No pattern knows every syntax that a secret may stand in.
func (m *masker) body(body string) string {
	if len(body) > maxSavedBody {
		return digestOf([]byte(body))
	}
	masked := m.cached(body)
	switch {
	case m.again && strings.Contains(body, Mask):
		return masked
	case !namesSecret(body) && masked == body:
		return body
	}
	// The app may echo any of its values.
	for _, value := range bodyValue.FindAllString(escape.ReplaceAllString(body, " "), -1) {
		if _, swept := m.swept[value]; isKeyLike(value) && !isPlain(value) && !swept {
			m.learn(value)
		}
	}
	return digestOf([]byte(body))
}

func (m *masker) copySlice(v reflect.Value, field string) reflect.Value {
	switch list := v.Interface().(type) {
	case []byte:
		return reflect.ValueOf([]byte(m.body(string(list))))
	case []string:
		if field == "Command" {
			return reflect.ValueOf(m.command(list))
		}
		if field == "Secrets" {
			return reflect.ValueOf([]string(nil))
		}
		if field == "Headers" {
			headers := make([]string, len(list))
			for i, line := range list {
				headers[i] = m.header(line)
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
	if m.isSecret(name, value) {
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
	return scheme + m.maskFor(value)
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
