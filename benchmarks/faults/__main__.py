from benchmarks.faults.kills import main

main()
