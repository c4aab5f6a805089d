// Package stats is the arithmetic behind intervals and verdicts. It does no I/O.
package stats

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Alpha is the error rate of every test and interval.
const Alpha = 0.05

// Interval is an estimate with its 95% interval. Where the data give no
// interval, Low and High are 0.
type Interval struct{ Estimate, Low, High float64 }

// estimate is a mean whose error follows Student's t.
type estimate struct{ mean, stderr, df float64 }

func meanOf(xs []float64) estimate {
	switch len(xs) {
	case 0:
		return estimate{}
	case 1:
		return estimate{mean: xs[0]}
	}
	mean, sd := stat.MeanStdDev(xs, nil)
	n := float64(len(xs))
	return estimate{mean, sd / math.Sqrt(n), n - 1}
}

func student(df float64) distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: df} }

// margin is half the width of an interval that misses with the chance alpha.
func (e estimate) margin(alpha float64) float64 {
	if e.df < 1 {
		return math.Inf(1)
	}
	return quantile(e.df, 1-alpha/2) * e.stderr
}

// quantiles keeps those of whole degrees of freedom. Each is found by iteration, and a race asks for the same few after every boot.
var quantiles sync.Map

func quantile(df, p float64) float64 {
	key := [2]float64{df, p}
	if known, ok := quantiles.Load(key); ok {
		return known.(float64)
	}
	q := student(df).Quantile(p)
	if df == math.Trunc(df) {
		quantiles.Store(key, q)
	}
	return q
}

func (e estimate) interval() Interval {
	if e.df < 1 {
		return Interval{Estimate: e.mean}
	}
	margin := e.margin(Alpha)
	return Interval{e.mean, e.mean - margin, e.mean + margin}
}

// ratio is the interval of an estimate that was made on logarithms.
func (e estimate) ratio() Interval {
	i := e.interval()
	if e.df < 1 {
		return Interval{Estimate: math.Exp(i.Estimate)}
	}
	return Interval{math.Exp(i.Estimate), math.Exp(i.Low), math.Exp(i.High)}
}

func logs(xs []float64) []float64 {
	out := make([]float64, len(xs))
	for i, x := range xs {
		out[i] = math.Log(x)
	}
	return out
}

func pairedLogRatio(a, b []float64) estimate {
	diffs := make([]float64, min(len(a), len(b)))
	for i := range diffs {
		diffs[i] = math.Log(a[i] / b[i])
	}
	return meanOf(diffs)
}

// Mean is the arithmetic mean of independent values.
func Mean(xs []float64) Interval { return meanOf(xs).interval() }

// LogSpread is the standard deviation of the logarithms of positive values, or 0 for fewer than two.
func LogSpread(xs []float64) float64 {
	return meanOf(logs(xs)).stderr * math.Sqrt(float64(len(xs)))
}

// GeoMean is the geometric mean of independent, positive values, or 0 for none.
func GeoMean(xs []float64) Interval {
	if len(xs) == 0 {
		return Interval{}
	}
	return meanOf(logs(xs)).ratio()
}

// PairedRatio is a over b, for positive values where a[i] and b[i] were
// measured together, so that what disturbed both cancels.
func PairedRatio(a, b []float64) Interval {
	if len(a) == 0 || len(b) == 0 {
		return Interval{}
	}
	return pairedLogRatio(a, b).ratio()
}

// WelchRatio is a over b, for positive values that were measured apart.
func WelchRatio(a, b []float64) Interval {
	if len(a) == 0 || len(b) == 0 {
		return Interval{}
	}
	x, y := meanOf(logs(a)), meanOf(logs(b))
	e := estimate{mean: x.mean - y.mean, stderr: math.Hypot(x.stderr, y.stderr)}
	switch {
	case x.df < 1 || y.df < 1:
	case e.stderr == 0:
		e.df = x.df + y.df
	default:
		e.df = math.Pow(e.stderr, 4) / (math.Pow(x.stderr, 4)/x.df + math.Pow(y.stderr, 4)/y.df)
	}
	return e.ratio()
}

// Slope is the least-squares slope of ys against xs, whose errors must be independent.
func Slope(xs, ys []float64) Interval {
	if len(xs) < 2 || stat.Variance(xs, nil) == 0 {
		return Interval{}
	}
	intercept, slope := stat.LinearRegression(xs, ys, nil, false)
	n := float64(len(xs))
	var squares float64
	for i, x := range xs {
		residual := ys[i] - intercept - slope*x
		squares += residual * residual
	}
	stderr := math.Sqrt(squares / (n - 2) / (stat.Variance(xs, nil) * (n - 1)))
	return estimate{slope, stderr, n - 2}.interval()
}

// SharesApart is how far a of n lies above b of m, in standard deviations of two samples with the same true share.
func SharesApart(a, n, b, m int64) float64 {
	if n == 0 || m == 0 || a+b == 0 || a+b == n+m {
		return 0
	}
	pooled := float64(a+b) / float64(n+m)
	return (float64(a)/float64(n) - float64(b)/float64(m)) / math.Sqrt(pooled*(1-pooled)*(1/float64(n)+1/float64(m)))
}
