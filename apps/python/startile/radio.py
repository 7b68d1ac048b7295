"""TO PORT"""
