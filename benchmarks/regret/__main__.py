from benchmarks.regret.limits import main

main()
