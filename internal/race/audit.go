package race

import (
	"context"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/load"
)

// auditsDue lists the contenders to audit now. Repeats, and contenders that come
// to bear on a verdict late, may take twice as long as the plan has for audits.
func (f *Field) auditsDue() (due []*entry) {
	p := &f.plan
	if p.audits == 0 {
		return nil
	}
	early := f.Booted < min(auditBoot, p.lastBoot-1)
	for _, wanted := range f.DueForAudit() {
		e := f.entries[slices.Index(f.Entries, wanted)]
		// One that did not settle will never be as warm again as in the first boot.
		if !e.beaten && (!early || f.Booted == 1 && f.Contender(wanted).Unsteady()) {
			due = append(due, e)
		}
	}
	if len(due) > 0 && p.audit == 0 {
		among := len(due)
		if early {
			among = len(f.running())
		}
		p.audit = min(max(p.audits/time.Duration(among), judge.ShortestAudit), longestAudit)
	}
	return due[:min(len(due), int(max(0, 3*p.audits-p.audited)/max(1, p.audit)))]
}

// audit gives unbroken load to the contenders that are due for it, and then races
// all again for a moment, to see whether it has changed them.
func (b *Boot) audit(ctx context.Context, before map[*Lane]judge.Tally, share time.Duration) error {
	f := b.field
	due := f.auditsDue()
	audits := map[*Lane]*judge.Audit{}
	err := f.together(b.Shuffled(), func(l *Lane) (err error) {
		if slices.Contains(due, l.entry) {
			audits[l], err = l.audit(ctx)
		}
		return err
	})
	if err != nil || len(audits) == 0 {
		return err
	}
	after, err := b.slices(ctx, min(share, bootShare*time.Duration(len(b.live()))))
	for _, lane := range b.live() {
		audit := audits[lane]
		if audit == nil {
			continue
		}
		audit.Before, audit.After = before[lane], after[lane]
		for _, rival := range b.live() {
			if rival != lane {
				audit.RivalsBefore, audit.RivalsAfter = append(audit.RivalsBefore, before[rival]), append(audit.RivalsAfter, after[rival])
			}
		}
		lane.entry.Audits = append(lane.entry.Audits, *audit)
	}
	return err
}

func (l *Lane) audit(ctx context.Context) (*judge.Audit, error) {
	p := &l.field.plan
	l.field.progress("unbroken load on " + l.Name())
	p.audited += p.audit
	upstream := l.server.WatchUpstream()
	s, err := l.Measure(ctx, load.Burst{Duration: p.audit, Series: true})
	opened, counted := upstream()
	if s == nil {
		return nil, err
	}
	if l.countRequests(&s.Result.Result); l.OK() && counted && mayHaveRetried(opened-int64(l.field.Connections), s.Requests) {
		l.findDrops(ctx)
	}
	return new(s.audit()), ctx.Err()
}
