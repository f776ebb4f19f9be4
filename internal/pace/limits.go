package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	// sshConnections stays below the 10 handshakes that a stock sshd admits at once
	// (MaxStartups 10:30:100), and leaves room for somebody else's.
	sshConnections = 8
	// otherConnections is what the first refusal of any other host halves. Until then it
	// has no limit.
	otherConnections = 16
	// answersPerConnection is how many answers in a row win back one connection.
	answersPerConnection = 4

	// The first refusal limits a host to firstRate requests a second, and later ones halve
	// that, down to lowestRate. Above highestRate the limit is lifted.
	firstRate   = 100
	lowestRate  = 2
	highestRate = 1000
	// rateGrowth is what each answer multiplies the rate by. It doubles after 47 answers,
	// so a host with a fixed limit is asked too much only once in that many requests.
	rateGrowth = 1.015

	// While a host only refuses, the time between requests triples from firstHold up to
	// longestHold.
	firstHold   = 100 * time.Millisecond
	longestHold = 4 * time.Second

	// manyAnswers in a row show that a host works. One does not: a host may list its
	// packages, and refuse every download.
	manyAnswers = 10
	// givenUpRate is the least rate at a host that is given up, so that the run ends.
	givenUpRate = 20
	// Limits are forgotten after shortMemory without a refusal, and a Retry-After that is
	// still running after longMemory.
	shortMemory = time.Minute
	longMemory  = 5 * time.Minute
)

// limits are what a host's refusals have taught. The zero value is a host that has never
// refused.
type limits struct {
	// rate is in requests a second. Like connections, it is zero if it is not lowered.
	rate        float64
	connections int
	// hold is zero unless the last news of the host was a refusal.
	hold time.Duration
	// rateLowered is set if the present series of refusals has lowered the rate.
	rateLowered bool
	// refusedAt is the time of the last refusal, and retryAt the end of any Retry-After.
	refusedAt, retryAt time.Time
	answersInARow      int
	givenUp            bool
}

func usualConnections(host Host) int {
	if host.SSH {
		return sshConnections
	}
	return otherConnections
}

func (l *limits) maxConnections(host Host) int {
	if host.SSH {
		return cmp.Or(l.connections, sshConnections)
	}
	return cmp.Or(l.connections, math.MaxInt)
}

// slowDown takes in a refusal. A series of them lowers each limit only once: the rest say
// that the host is closed for now, not how much it takes when it is open.
func (l *limits) slowDown(host Host) {
	beginsSeries := l.hold == 0
	if beginsSeries {
		l.connections = max(cmp.Or(l.connections, usualConnections(host))/2, 1)
		l.rateLowered = false
	}
	// A large service fails a request now and then, however slowly it is asked.
	mayBeChance := beginsSeries && l.answersInARow >= manyAnswers && time.Until(l.retryAt) <= 0
	if !l.rateLowered && !mayBeChance {
		l.rate = max(cmp.Or(l.rate/2, firstRate), lowestRate)
		l.rateLowered = true
	}
	l.hold = min(cmp.Or(3*l.hold, firstHold), longestHold)
	l.refusedAt, l.answersInARow = time.Now(), 0
}

// speedUp takes in an answer that is no refusal.
func (l *limits) speedUp(host Host) {
	l.hold = 0
	l.answersInARow++
	if l.answersInARow >= manyAnswers {
		l.givenUp = false
	}
	l.rate *= rateGrowth
	if l.rate > highestRate {
		l.rate = 0
	}
	if l.connections > 0 && l.answersInARow%answersPerConnection == 0 {
		l.connections++
	}
	if l.connections >= usualConnections(host) {
		l.connections = 0
	}
}

// forgetIfOld gives a host a fresh start with a client that runs for a long time.
func (l *limits) forgetIfOld() {
	age := time.Since(l.refusedAt)
	if age > longMemory || age > shortMemory && time.Since(l.retryAt) > shortMemory {
		*l = limits{}
	}
}

// gap is the least time between the starts of two requests.
func (l *limits) gap() time.Duration {
	if l.rate == 0 {
		return 0
	}
	rate := l.rate
	if l.givenUp {
		rate = max(rate, givenUpRate)
	}
	return time.Duration(float64(time.Second) / rate)
}
