print("Prepared.")
